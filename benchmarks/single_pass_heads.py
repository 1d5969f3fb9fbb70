"""Inference time of the DUE head beside gpytorch, and of NatPN's spline flow beside normflows.

python -m benchmarks.single_pass_heads        # pip install normflows for the second part
"""

import importlib.util
import time

import torch

from dubio.nn import DUE
from dubio.nn.heads.base import entropy
from dubio.nn.heads.flows import spline_flow
from tests.nn.gpytorch_due import Twin, gpytorch, softmax_likelihood

LATENT, CLASSES, SAMPLES, LAYERS = 16, 10, 32, 16
BATCHES = (1, 128, 512)


def milliseconds(functions, features):
    """The least CPU time of each, taking turns so that both meet the same load."""
    best = [float("inf")] * len(functions)
    for _ in range(7):
        for number, function in enumerate(functions):
            function(features)
            start, calls = time.process_time(), 0
            while (spent := time.process_time() - start) < 0.03:
                function(features)
                calls += 1
            best[number] = min(best[number], 1000 * spent / calls)
    return best


def compare(title, ours, theirs):
    for batch in BATCHES:
        mine, other = milliseconds((ours, theirs), torch.randn(batch, LATENT))
        print(
            f"{title}, batch {batch}: {mine:.3f} ms against {other:.3f} ms, {other / mine:.1f} times as fast"
        )


def gaussian_process():
    head = DUE(LATENT, CLASSES, samples=SAMPLES)
    head.initialize(torch.randn(500, LATENT), torch.arange(500) % CLASSES)
    twin, likelihood = Twin(head).eval(), softmax_likelihood(CLASSES).eval()

    def sampled(features):
        """The shortest route: sample the marginals, and never form a covariance."""
        posterior = twin(features)
        logits = torch.distributions.Normal(posterior.mean, posterior.stddev).sample((SAMPLES,))
        return entropy(logits.softmax(2).mean(0))

    with gpytorch.settings.num_likelihood_samples(SAMPLES):
        compare(
            "DUE, gpytorch's likelihood", head.eval(), lambda z: entropy(likelihood(twin(z)).probs.mean(0))
        )
    compare("DUE, gpytorch's marginals", head, sampled)


def flow():
    import normflows

    layers = []
    for _ in range(LAYERS):
        spline = normflows.flows.AutoregressiveRationalQuadraticSpline(
            LATENT, 2, 128, num_bins=8, tail_bound=3
        )
        layers += [spline, normflows.flows.LULinearPermute(LATENT)]
    theirs = normflows.NormalizingFlow(normflows.distributions.DiagGaussian(LATENT), layers).eval()
    # Ours also pays for its resampled base, which normflows lacks.
    compare("Spline flow, normflows", spline_flow(LATENT, LAYERS, 128).eval(), theirs.log_prob)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with torch.no_grad():
        gaussian_process()
        if importlib.util.find_spec("normflows"):
            flow()

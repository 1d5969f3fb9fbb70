"""A DUE head's twin in gpytorch: the reference for tests, and the baseline for speed."""

import warnings

import torch

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # it still uses torch.jit.script
    import gpytorch
    from gpytorch import kernels, variational


class Twin(gpytorch.models.ApproximateGP):
    def __init__(self, head):
        batch, points = torch.Size([head.classes]), head.inducing_points.detach().clone()
        posterior = variational.CholeskyVariationalDistribution(len(points), batch_shape=batch)
        strategy = variational.VariationalStrategy(self, points, posterior, jitter_val=1e-4)
        super().__init__(variational.IndependentMultitaskVariationalStrategy(strategy, head.classes))
        if head.kernel.startswith("matern"):
            kernel = kernels.MaternKernel(int(head.kernel[-2]) / 2, batch_shape=batch)
        else:
            kernel = {"rbf": kernels.RBFKernel, "rq": kernels.RQKernel}[head.kernel](batch_shape=batch)
        self.mean = gpytorch.means.ConstantMean(batch_shape=batch)
        self.kernel = kernels.ScaleKernel(kernel, batch_shape=batch)
        self.to(points.dtype)
        strategy.variational_params_initialized.fill_(1)
        pairs = [
            (posterior.variational_mean, head.posterior_mean),
            (posterior.chol_variational_covar, head.posterior_root),
            (self.mean.raw_constant, head.constant),
            (self.kernel.raw_outputscale, head.raw_output_scale),
            (kernel.raw_lengthscale, head.raw_length_scale),
            *([(kernel.raw_alpha, head.raw_mixture)] if head.kernel == "rq" else []),
        ]
        with torch.no_grad():
            for theirs, ours in pairs:
                theirs.copy_(ours.view_as(theirs))

    def forward(self, features):
        return gpytorch.distributions.MultivariateNormal(self.mean(features), self.kernel(features))


def softmax_likelihood(classes):
    return gpytorch.likelihoods.SoftmaxLikelihood(num_classes=classes, mixing_weights=False)

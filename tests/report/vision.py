"""How far apart colours look, to normal and to colour-blind eyes."""

import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab

#: Machado, Oliveira and Fernandes (2009), at full severity. They apply to linear RGB.
EYES = {
    "normal": np.eye(3),
    "protan": np.array([[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]),
    "deutan": np.array([[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]),
    "tritan": np.array([[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]]),
}


def seen(colours, eye):
    """CIELAB, from rows of sRGB between 0 and 1."""
    linear = np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)
    mixed = (linear @ EYES[eye].T).clip(0, 1)
    return rgb2lab(np.where(mixed <= 0.0031308, 12.92 * mixed, 1.055 * mixed ** (1 / 2.4) - 0.055))


def least_distance(colours, eye):
    """CIEDE2000 between the two that look most alike."""
    lab = seen(colours, eye)
    first, second = np.triu_indices(len(lab), 1)
    return deltaE_ciede2000(lab[first], lab[second]).min()


def faint_texts(page):
    """The texts on show whose contrast with what is behind them is under WCAG's 4.5."""
    return page.evaluate("""() => {
      const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
      const linear = (value) => (value <= 10 ? value / 3295 : ((value / 255 + 0.055) / 1.055) ** 2.4);
      const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
      const behind = (node) => {
        const colour = parts(getComputedStyle(node).backgroundColor);
        return colour.length === 3 ? colour : behind(node.parentElement);
      };
      const isFaint = (node) => {
        const ink = getComputedStyle(node)[node instanceof SVGElement ? "fill" : "color"];
        const ratio = light(parts(ink)) / light(behind(node));
        return Math.max(ratio, 1 / ratio) < 4.5;
      };
      return [...document.body.querySelectorAll(":not(:disabled, title)")]
        .filter((node) => node.checkVisibility() && node.firstChild?.data?.trim() && isFaint(node))
        .map((node) => node.textContent);
    }""")

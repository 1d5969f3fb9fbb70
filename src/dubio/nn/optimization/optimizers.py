"""Optimisers and their schedules. A rate depends only on the step, so resuming needs no scheduler state."""

import math

import torch
from torch import nn

from dubio.nn.recipes.sections import OptimizerSettings


def make_optimizer(parameters: list[nn.Parameter], settings: OptimizerSettings) -> torch.optim.Optimizer:
    rate, decay = settings.rate, settings.weight_decay
    if settings.optimizer == "sgd":
        return torch.optim.SGD(parameters, rate, settings.momentum, weight_decay=decay, foreach=True)
    return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)


def scheduled_rate(settings: OptimizerSettings, step: int, steps_per_epoch: int, epochs: int) -> float:
    epoch = step // steps_per_epoch
    if settings.schedule == "cosine":
        floor = min(settings.floor, settings.rate)
        wave = 1 + math.cos(math.pi * step / (steps_per_epoch * epochs))
        return floor + (settings.rate - floor) * wave / 2
    if settings.schedule == "steps":  # milestones are whole epochs, or a short run would never meet them
        milestones = [max(round(share * epochs), 1) for share in (0.7, 0.9)]
        return settings.rate * 0.2 ** sum(epoch >= milestone for milestone in milestones)
    if settings.schedule == "ramp":
        return settings.rate * (epoch + 1) / epochs
    return settings.rate

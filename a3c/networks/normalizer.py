"""Standardising by running statistics."""

import numpy as np
import torch
from torch import Tensor, nn

from a3c.devices import to_device
from a3c.maths.moments import moments_of, pooled

LIMIT = 10.0  # in standard deviations
FLOAT32_STEP, FLOAT64_STEP = 2.0**-23, 2.0**-50  # relative changes that are only rounding
TINY = 1e-36  # a smaller spread has no float32 inverse to speak of


class Statistics(nn.Module):
    """The running moments of D columns, and the mean and scale that follow from them.

    `observe` only gathers samples. They take effect when they have been pooled with the other
    workers' and passed to `adopt`, so that the mapping stays fixed within a rollout.
    """

    moments: Tensor  # [3, D] float64
    scale: Tensor  # [D]
    mean: Tensor  # [D]

    def __init__(self, size: int) -> None:
        super().__init__()
        self.pending, self.adopted = np.zeros((2, 3, size))  # the second is `moments` on the host
        self.register_buffer("moments", torch.zeros(3, size, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("mean", torch.zeros(size))

    def observe(self, samples: np.ndarray) -> None:  # [N, D]
        fresh = moments_of(samples)
        self.pending = pooled(np.array([self.pending, fresh])) if self.pending.any() else fresh

    def adopt(self, moments: np.ndarray) -> None:  # [3, D]
        """Take pooled moments, and set the mean and the scale from them."""
        self.adopted, buffers = moments.copy(), (self.moments, self.mean, self.scale)
        for buffer, values in zip(buffers, (moments, *self.mapping(moments)), strict=True):
            buffer.copy_(to_device(values, buffer.device))

    def mapping(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:  # [D] each
        """The mean and the scale."""
        raise NotImplementedError


class Normalizer(Statistics):
    """Standardises [N, D] inputs, whatever their units. Columns marked `raw` pass unchanged.

    A column that has never varied gives 0 whatever it holds: nothing was learned about it, so a
    drift in it must not sway the policy.
    """

    origin: Tensor | None  # [D] float64

    def __init__(self, raw: np.ndarray, wide: bool = False) -> None:
        """Standardise all but the `raw` columns, [D] bool.

        `wide` inputs are float64, and go through `narrowed` first.
        """
        super().__init__(len(raw))
        self.raw = raw
        self.register_buffer("origin", torch.zeros(len(raw), dtype=torch.float64) if wide else None)
        self.host_origin = self.origin  # no buffer, so it stays behind in a move to a device
        self.adopt(self.pending)

    def forward(self, inputs: Tensor) -> Tensor:
        return (
            inputs.to(torch.float32, copy=True)
            .sub_(self.mean)
            .mul_(self.scale)
            .clamp_(-LIMIT, LIMIT)
        )

    def measure_from(self, frame: Tensor, frames: int) -> None:  # [..., C]
        """Take one observation as the origin of each of the stacked frames."""
        if self.origin is not None:
            values = frame.tile(frames).flatten().nan_to_num(0, 0, 0)
            self.origin[: len(values)] = values.where(values.abs() < 1e18, 0)
            self.origin[torch.from_numpy(self.raw)] = 0

    def narrowed(self, frame: Tensor) -> Tensor:  # [B, ..., C]
        """A frame as float32, less the origin so that a large offset costs no precision."""
        if self.origin is not None:
            frame = frame - self.origin.view(*frame.shape[1:-1], -1)[..., : frame.shape[-1]]
        return frame.float()

    def mapping(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, mean, variance = moments
        rounding = FLOAT32_STEP * np.abs(mean) + TINY
        if self.host_origin is not None:
            rounding += FLOAT64_STEP * np.abs(self.host_origin.numpy())
        scale = self.inverse_spread(moments, np.sqrt(variance), rounding)
        return np.where(self.raw, 0, mean), np.where(self.raw, 1, scale)

    def inverse_spread(
        self, moments: np.ndarray, std: np.ndarray, rounding: np.ndarray
    ) -> np.ndarray:
        return (std > rounding) / np.maximum(std, rounding)


class NoveltyNormalizer(Normalizer):
    """A Normalizer for curiosity, which makes a column's first change as large as can be."""

    def inverse_spread(
        self, moments: np.ndarray, std: np.ndarray, rounding: np.ndarray
    ) -> np.ndarray:
        return (moments[0] > 0) / np.maximum(std, rounding)


class PixelNormalizer(Normalizer):
    """Standardises each pixel, which takes away the background and leaves what moves.

    Its spread has a floor, or a pixel that seldom changes would drown out the rest.
    """

    LEAST_BYTE_STD = 0.05  # of a byte image's range
    LEAST_STD = 0.2  # of the spread of the pixel's whole channel, in any other image

    def __init__(self, pixels: int, channels: int, byte_scale: float | None, wide: bool) -> None:
        self.channels, self.byte_scale = channels, byte_scale
        super().__init__(np.zeros(pixels * channels, bool), wide and byte_scale is None)

    def inverse_spread(
        self, moments: np.ndarray, std: np.ndarray, rounding: np.ndarray
    ) -> np.ndarray:
        if self.byte_scale:
            least = self.LEAST_BYTE_STD / self.byte_scale
            return np.where(moments[0] == 0, self.byte_scale, 1 / np.hypot(std, least))
        whole = pooled(moments.reshape(3, -1, self.channels).transpose(1, 0, 2))[2] ** 0.5
        std = np.hypot(std.reshape(-1, self.channels), self.LEAST_STD * whole).ravel()
        return super().inverse_spread(moments, std, rounding)


class Spread(Statistics):
    """The number that rewards are divided by, from samples of their discounted sum.

    That is their standard deviation, or a part of their mean where they hardly vary. With `band`
    it is 1 while the larger samples' size lies in that range, and otherwise brings them into it.
    Small costs are left small, unless they are tiny: they are what a search for a reward pays.
    """

    LEAST_COST = 1e-4

    def __init__(self, band: tuple[float, float] | None = None) -> None:
        super().__init__(1)
        self.band = band

    def including(self, samples: np.ndarray) -> float:  # [N]
        """Add samples and give the new divisor at once: a sparse task's first reward sets it."""
        self.observe((samples * np.abs(samples) if self.band else samples)[:, None])
        return self.divisor

    @property
    def divisor(self) -> float:
        """The divisor, given the samples that are not yet pooled too."""
        return self._divisor(pooled(np.array([self.adopted, self.pending])))

    def mapping(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return moments[1].clip(-1e30, 1e30), np.array([1 / self._divisor(moments)])

    def _divisor(self, moments: np.ndarray) -> float:
        _, mean, variance = moments[:, 0].tolist()
        if self.band:
            size = (variance + mean**2) ** 0.25  # the fourth root of E x^4
            costs = mean < -0.3 * size**2 and size > self.LEAST_COST
            wanted = min(size if costs else max(size, self.band[0]), self.band[1])
            return size / wanted if size > TINY else 1.0
        spread = max(variance**0.5, abs(mean) / 4)
        return spread if spread > TINY else 1.0

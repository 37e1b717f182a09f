"""PReLU with a fixed slope, in forms that run fast on a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class PRelu(nn.Module):
    def forward(self, x: Tensor, slope: Tensor) -> Tensor:
        if x.is_cpu and x.requires_grad and not torch.onnx.is_in_onnx_export():
            # torch's own backward pass takes longer than all of a recogniser's convolutions.
            slope = slope.to(x.dtype).view(-1, *[1] * (x.ndim - 2))
            return x * torch.addcmul(slope, 1 - slope, x.detach().sign().relu_())
        if not torch.onnx.is_in_onnx_export() or x.ndim != 4 or slope.numel() != x.shape[1]:
            return F.prelu(x, slope.flatten().to(x.dtype))
        # ONNX Runtime leaves its fast memory layout for every PReLU, but not for these: networks run twice as fast.
        slope, channels = slope.reshape(-1, 1, 1, 1), int(x.shape[1])
        return F.conv2d(x, slope, groups=channels) + F.conv2d(x.relu(), 1 - slope, groups=channels)

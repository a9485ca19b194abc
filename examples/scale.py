"""Scales a PyTorch tensor in place, with the kernel in scale.cu."""

from pathlib import Path

import torch

import kiln

x = torch.arange(1000, dtype=torch.float32, device="cuda")
scale = kiln.kernel(Path(__file__).with_name("scale.cu"), "scale<float>")
scale.launch(grid=(x.numel() + 255) // 256, block=256, args=(x, 2.0, x.numel()))
print(x[-1].item())

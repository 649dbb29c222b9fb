"""How the stages compute with torch."""

import re

from .core import framework


def _torch_device(device):
    return "cuda:" + device.rpartition(":")[2] if "GPU" in device else "cpu"


def _torch_tensors(device, *arrays):
    import torch

    return [torch.from_numpy(array).to(_torch_device(device)) for array in arrays]


@framework("torch")
class OnTorch:
    def gpus(self):
        import torch

        return torch.cuda.device_count() if torch.cuda.is_available() else 0

    def kernels(self):
        """The capabilities that it has machine code for. It lists other cards all the same."""
        import torch

        flags = getattr(torch._C, "_cuda_getArchFlags", lambda: "")() or ""
        return [".".join(pair) for pair in re.findall(r"sm_(\d+)(\d)", flags)]

    def matmul(self, left, right, device):
        left, right = _torch_tensors(device, left, right)
        return (left @ right).cpu().numpy()

    def convolve(self, images, kernel, device):
        import torch

        images, kernel = _torch_tensors(device, images, kernel)
        result = torch.nn.functional.conv2d(images.permute(0, 3, 1, 2), kernel.permute(3, 2, 0, 1))
        return result.permute(0, 2, 3, 1).cpu().numpy()

    def placed_on(self, device):
        import keras

        return keras.device(_torch_device(device))

    def device_of(self, weight):
        return "CPU" if weight.value.device.type == "cpu" else "GPU"

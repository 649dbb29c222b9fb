"""How the stages compute with JAX."""

from .core import framework


def _jax_device(device):
    import jax

    kind, _, number = device[1:].lower().partition(":")
    return jax.devices(kind)[int(number)]


def _jax_arrays(device, *arrays):
    """JAX computes where its inputs are."""
    import jax

    return [jax.device_put(array, _jax_device(device)) for array in arrays]


@framework("jax")
class OnJax:
    def gpus(self):
        """Without a usable driver it logs an error, and goes on with the CPU."""
        import jax

        return sum(device.platform == "gpu" for device in jax.devices())

    def kernels(self):
        return None

    def matmul(self, left, right, device):
        left, right = _jax_arrays(device, left, right)
        return (left @ right).__array__()

    def convolve(self, images, kernel, device):
        from jax import lax

        images, kernel = _jax_arrays(device, images, kernel)
        axes = ("NHWC", "HWIO", "NHWC")
        result = lax.conv_general_dilated(images, kernel, (1, 1), "VALID", dimension_numbers=axes)
        return result.__array__()

    def placed_on(self, device):
        import jax

        return jax.default_device(_jax_device(device))

    def compiled_step(self, x, w, device):
        import jax

        step = jax.jit(lambda x, w: w - 0.1 * x.T @ jax.numpy.cos(x @ w))
        return step(*_jax_arrays(device, x, w)).__array__()

    def device_of(self, weight):
        return next(iter(weight.value.devices())).platform.upper()

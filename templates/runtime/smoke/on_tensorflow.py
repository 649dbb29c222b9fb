"""How the stages compute with TensorFlow."""

import inspect

from .core import framework


def _is_eager(tf):
    return hasattr(tf, "executing_eagerly") and tf.executing_eagerly()


def _evaluate(function, inputs, device):
    """Run on that device and no other: with soft placement, a broken GPU would go unnoticed."""
    import tensorflow as tf

    if not _is_eager(tf):
        return _evaluate_graph(function, inputs, device)
    tf.config.set_soft_device_placement(False)
    try:
        with tf.device(device):
            result = function(*[tf.constant(value) for value in inputs])
        if not result.device.endswith("device:" + device[1:]):
            raise RuntimeError("asked for {}, ran on {}".format(device, result.device))
        return result.numpy()
    finally:
        tf.config.set_soft_device_placement(True)


def _evaluate_graph(function, inputs, device):
    import tensorflow as tf

    v1 = getattr(tf.compat, "v1", tf)
    config = v1.ConfigProto(allow_soft_placement=False)
    with tf.Graph().as_default():
        # Constants would be folded on the CPU before the device saw them.
        holders = [v1.placeholder(tf.float32, value.shape) for value in inputs]
        with tf.device(device):
            result = function(*holders)
        with v1.Session(config=config) as session:
            return session.run(result, {one: inputs[at] for at, one in enumerate(holders)})


def _contrib_xla():
    from tensorflow.contrib.compiler import xla

    return xla


@framework("tensorflow")
class OnTensorFlow:
    def gpus(self):
        """XLA_GPU is listed even when CUDA is unusable."""
        import tensorflow as tf

        config = getattr(getattr(tf, "config", None), "experimental", None)
        if hasattr(config, "list_physical_devices"):
            devices = config.list_physical_devices()
        else:
            from tensorflow.python.client import device_lib

            devices = device_lib.list_local_devices()
        return sum(device.device_type == "GPU" for device in devices)

    def kernels(self):
        return None

    def matmul(self, left, right, device):
        import tensorflow as tf

        return _evaluate(tf.matmul, [left, right], device)

    def convolve(self, images, kernel, device):
        import tensorflow as tf

        return _evaluate(
            lambda x, k: tf.nn.conv2d(x, k, [1] * 4, "VALID"), [images, kernel], device
        )

    def placed_on(self, device):
        import tensorflow as tf

        return tf.device(device)

    def compiled_step(self, x, w, device):
        import tensorflow as tf

        def step(x, w):  # On a GPU, cos comes from libdevice.
            return w - 0.1 * tf.matmul(x, tf.cos(tf.matmul(x, w)), transpose_a=True)

        accepted = inspect.signature(tf.function).parameters if _is_eager(tf) else ()
        keywords = [name for name in ("jit_compile", "experimental_compile") if name in accepted]
        if keywords:
            compiled = tf.function(step, autograph=False, **{keywords[0]: True})
            return _evaluate(compiled, [x, w], device)
        try:
            xla = tf.xla.experimental if hasattr(tf, "xla") else _contrib_xla()
        except ImportError:
            return None
        return _evaluate_graph(lambda *both: xla.compile(step, list(both)), [x, w], device)

    def device_of(self, weight):
        """TensorFlow places each operation by itself, so a weight's place tells nothing."""
        return

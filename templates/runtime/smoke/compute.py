"""The stages that compute: matmul, train, xla, save."""

import os

from .core import FRAMEWORKS, REINSTALL, Failed, Skipped, backend, envgen, stage, task
from .expected import EXPECTED
from .loading import check_origins, gpu_fix, import_keras

COMPUTING_STAGES = ("matmul", "train", "xla", "save", "session")
_CPU = "/CPU:0"
_trained = {}


def seeded(seed, *shape):
    import numpy as np

    return np.random.RandomState(seed).uniform(-1, 1, shape).astype("float32")


def compare(what, result, wanted):
    import numpy as np

    # Wide enough for TF32, which recent cards use for float32 by default.
    if not np.allclose(result, wanted, rtol=0.02, atol=0.02):
        raise wrong_result(
            "{} is wrong by up to {:.3g}".format(what, np.abs(result - wanted).max())
        )


def wrong_result(what):
    """The error for a wrong result. Only on a Mac is its cause known."""
    if "tensorflow-metal" not in EXPECTED["packages"]:
        return ArithmeticError(what)
    return Failed(
        "tensorflow-metal computes wrongly on this Mac: " + what,
        "use the CPU: {}, or {}; then {}".format(
            envgen("make --gpu none"), envgen("make --gpu none --backend torch"), envgen("sync")
        ),
    )


def on_first_device(run, function, *arguments):
    """Run a task on the first GPU, or else on the CPU. Returns its result and where it ran."""
    if run.devices:
        return run.call(function, run.devices[0], *arguments, fix=gpu_fix(run)), "on the GPU"
    return run.call(function, _CPU, *arguments, fix=REINSTALL), "on the CPU"


def _on_each_device(run, function):
    """Run a task on every GPU that is left in, or else on the CPU. Returns where it ran."""
    if not run.devices:
        return on_first_device(run, function)[1]
    for device in run.devices:
        try:
            run.call(function, device, fix=gpu_fix(run))
        except Failed as failure:
            cause = "{} is listed but unusable: {}".format(device[1:], failure.cause)
            raise Failed(cause, gpu_fix(run) if run.standin else failure.fix) from None
    return "on " + ", ".join(device[1:] for device in run.devices)


@task
def multiply(device, name=None):
    left, right = seeded(1, 64, 64), seeded(2, 64, 64)
    product = (FRAMEWORKS[name] if name else backend()).matmul(left, right, device)
    compare("the product", product, left.dot(right))


@stage("matmul")
def check_matmul(run):
    if not run.devices and not EXPECTED["on_cpu"]:
        raise Skipped("no usable GPU")
    return "equals NumPy's " + _on_each_device(run, multiply)


@task
def convolve(device, name=None):
    """fit() may fall back to the CPU, so hold one convolution to the device."""
    # A kernel of 1x1, or as large as the image, would go to cuBLAS and leave cuDNN untried.
    images, kernel = seeded(3, 64, 8, 8, 1), seeded(4, 3, 3, 1, 4)
    result = (FRAMEWORKS[name] if name else backend()).convolve(images, kernel, device)
    compare("the convolution", result, _convolved(images, kernel))


def _convolved(images, kernel):
    return sum(
        images[:, row : row + 6, column : column + 6].dot(kernel[row, column])
        for row in range(3)
        for column in range(3)
    )


def _new_model():
    keras = import_keras()
    layers = keras.layers
    pixels = layers.Input((8, 8, 1))
    features = layers.Conv2D(4, (3, 3), activation="relu", data_format="channels_last")(pixels)
    hidden = layers.Dense(8, activation="relu")(layers.Flatten()(features))
    model = keras.models.Model(pixels, layers.Dense(1)(hidden))
    # NumPy's seed gives the same start on every Keras.
    weights = model.get_weights()
    model.set_weights([seeded(5 + at, *one.shape) * 0.4 for at, one in enumerate(weights)])
    return model


def _check_prediction(model, images):
    """predict() fuses a layer's operations, so it can be wrong where each by itself is right."""
    wanted = by_numpy(images, model.get_weights())
    compare("predict() of a model with Dense and ReLU", model.predict(images, verbose=0), wanted)


def by_numpy(images, weights):
    kernel, kernel_bias, hidden, hidden_bias, last, last_bias = weights
    features = (_convolved(images, kernel) + kernel_bias).clip(min=0).reshape(len(images), -1)
    return (features.dot(hidden) + hidden_bias).clip(min=0).dot(last) + last_bias


def require_falling(first, last):
    if not last < 0.9 * first:
        raise wrong_result("the loss did not fall: {:.3g} to {:.3g}".format(first, last))


@task
def predict(device):
    convolve(device)
    with backend().placed_on(device):
        _check_prediction(_new_model(), seeded(3, 64, 8, 8, 1))


@task
def train(device):
    model, images = _new_model(), seeded(3, 64, 8, 8, 1)
    targets = images.mean(axis=(1, 2)) * 8
    model.compile(optimizer="adam", loss="mse")
    history = model.fit(images, targets, batch_size=16, epochs=8, shuffle=False, verbose=0)
    first, last = (float(history.history["loss"][at]) for at in (0, -1))
    require_falling(first, last)
    _check_prediction(model, images)
    used = backend().device_of(model.weights[0])
    if used and used not in device:
        raise Failed(
            "Keras trained on the {}, and not on the {}".format(used, device[1:4]),
            "unset KERAS_TORCH_DEVICE, JAX_PLATFORMS and JAX_DEFAULT_DEVICE, wherever they are set",
        )
    _trained.update(model=model, images=images)
    return first, last


@stage("train")
def check_train(run):
    everywhere = _on_each_device(run, predict)
    losses, where = on_first_device(run, train)
    if EXPECTED["cuda_from"]:
        check_origins(run)  # cuDNN opens more libraries at its first convolution.
    fitted = "Conv2D fit() {}: the loss fell from {:.3f} to {:.3f}".format(where, *losses)
    return "{}; predict() equals NumPy's {}".format(fitted, everywhere)


@task
def compile_step(device):
    """Returns False if this TensorFlow has no way to ask for XLA."""
    import numpy as np

    x, w = seeded(6, 16, 8), seeded(7, 8, 4)
    result = backend().compiled_step(x, w, device)
    if result is None:
        return False
    compare("the compiled step", np.reshape(result, w.shape), w - 0.1 * x.T.dot(np.cos(x.dot(w))))
    return True


@stage("xla")
def check_xla(run):
    if EXPECTED["backend"]["name"] == "torch":
        raise Skipped("torch has no XLA, and Keras compiles nothing on it unless asked")
    if not EXPECTED["xla"]:
        raise Skipped("this environment has no usable XLA compiler or ptxas: leave jit_compile off")
    compiled, where = on_first_device(run, compile_step)
    if not compiled:
        raise Skipped("this TensorFlow has no call that compiles with XLA")
    return "a compiled gradient step {} equals NumPy's".format(where)


@task
def save_and_reload(device, folder):
    keras = import_keras()
    model, images = _trained["model"], _trained["images"]
    # Only Keras 3 has `ops`. Before it, HDF5 is the one format that every version writes.
    name = "model.keras" if hasattr(keras, "ops") else "model.h5"
    model.save(os.path.join(folder, name))
    copy = keras.models.load_model(os.path.join(folder, name))
    compare("the reloaded model", copy.predict(images, verbose=0), model.predict(images, verbose=0))
    return name


@stage("save")
def check_save(run):
    name, where = on_first_device(run, save_and_reload, run.scratch)
    return "{} reloads and predicts the same {}".format(name, where)

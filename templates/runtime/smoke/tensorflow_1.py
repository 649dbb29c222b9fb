"""The session stage: TensorFlow 1's API on TensorFlow 2, used as code of that time uses it."""

from .compute import by_numpy, compare, on_first_device, require_falling, seeded
from .core import REINSTALL, Failed, stage, task
from .expected import EXPECTED


def _slim_model(tf, pixels):
    """The model of the train stage. Its layers have ReLU unless they are told otherwise."""
    slim = tf.contrib.slim
    features = slim.conv2d(pixels, 4, 3, padding="VALID")
    hidden = slim.fully_connected(tf.reshape(features, [64, -1]), 8)
    return slim.fully_connected(hidden, 1, activation_fn=None)


@task
def train_in_a_session(device):
    import tensorflow as tf

    if tf.__version__ != EXPECTED["api_1"] or tf.executing_eagerly():
        raise Failed("`import tensorflow` does not behave as TensorFlow 1", REINSTALL)
    if tf.compat.v2.config.experimental.tensor_float_32_execution_enabled():
        raise Failed("TF32 is on, so results would differ from TensorFlow 1's", REINSTALL)
    images = seeded(3, 64, 8, 8, 1)
    with tf.Graph().as_default():
        pixels = tf.placeholder(tf.float32, images.shape)
        with tf.device(device):
            result = _slim_model(tf, pixels)
            loss = tf.nn.l2_loss(result - images.mean(axis=(1, 2)) * 8) / 32
            step = tf.train.GradientDescentOptimizer(0.02).minimize(loss)
        weights, feed = tf.trainable_variables(), {pixels: images}
        # With soft placement, a step that the GPU cannot run would go to the CPU unnoticed.
        with tf.Session(config=tf.ConfigProto(allow_soft_placement=False)) as session:
            for at, weight in enumerate(weights):
                start = seeded(5 + at, *weight.shape.as_list()) * 0.4
                session.run(weight.initializer, {weight.initializer.inputs[1]: start})
            losses = [float(session.run([loss, step], feed)[0]) for _ in range(30)]
            predicted, trained = session.run([result, weights], feed)
    require_falling(losses[0], losses[-1])
    compare("a tf.contrib.slim model", predicted, by_numpy(images, trained))
    return losses[0], losses[-1]


@stage("session")
def check_session(run):
    losses, where = on_first_device(run, train_in_a_session)
    return (
        "a tf.contrib.slim model trains in a Session {}, with TF32 off: "
        "the loss fell from {:.3f} to {:.3f}".format(where, *losses)
    )

"""TensorFlow 1 code, which runs unchanged on 1.15 and under `tensorflow-api: 1`.

`models.py FOLDER write` starts from new weights and saves them there; `read` loads those.
Both save their outputs, gradients and first losses. It runs on Python 3.7.
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow.contrib.slim as slim
from tensorflow.contrib import rnn

FOLDER, MODE = Path(sys.argv[1]), sys.argv[2]
DATA = np.random.RandomState(0)
IMAGES = DATA.rand(8, 12, 12, 3).astype("float32")
LABELS = np.eye(4, dtype="float32")[DATA.randint(4, size=8)]


def convolutional(images):
    kernel = tf.get_variable(
        "kernel", [3, 3, 3, 5], initializer=tf.contrib.layers.xavier_initializer()
    )
    hidden = tf.nn.relu(tf.nn.conv2d(images, kernel, [1, 1, 1, 1], "SAME"))
    hidden = tf.layers.batch_normalization(tf.layers.max_pooling2d(hidden, 2, 2), training=True)
    return tf.layers.dense(tf.layers.flatten(hidden), 4)


def recurrent(images):
    cells = rnn.MultiRNNCell([rnn.BasicLSTMCell(6), rnn.GRUCell(5)])
    outputs, _ = tf.nn.dynamic_rnn(cells, tf.reshape(images, [-1, 12, 36]), dtype=tf.float32)
    return tf.contrib.layers.fully_connected(outputs[:, -1], 4, activation_fn=None)


def with_slim(images):
    decay = slim.l2_regularizer(0.01)
    with slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm, weights_regularizer=decay):
        hidden = slim.max_pool2d(slim.repeat(images, 2, slim.conv2d, 4, [3, 3]), [2, 2])
    return slim.fully_connected(slim.layer_norm(slim.flatten(hidden)), 4, activation_fn=None)


def train_graph(build):
    with tf.Graph().as_default(), tf.Session() as session:
        images = tf.placeholder(tf.float32, [None, 12, 12, 3])
        logits, feed = build(images), {images: IMAGES}
        loss = tf.losses.softmax_cross_entropy(LABELS, logits) + tf.losses.get_regularization_loss()
        gradients = tf.gradients(loss, tf.trainable_variables())
        step = tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss)
        checkpoint = str(FOLDER / build.__name__)
        if MODE == "write":
            session.run(tf.global_variables_initializer())
            tf.train.Saver().save(session, checkpoint)
        tf.train.Saver().restore(session, checkpoint)
        return {
            "outputs": session.run(logits, feed),
            "gradients": flat(session.run(gradients, feed)),
            "losses": [session.run([loss, step], feed)[0] for _ in range(5)],
        }


def train_keras():
    import keras
    from keras import backend, layers

    file = str(FOLDER / "model.h5")
    if MODE == "write":
        model = keras.Sequential()
        model.add(layers.Conv2D(4, 3, activation="relu", input_shape=(12, 12, 3)))
        for layer in (layers.BatchNormalization(), layers.Reshape((10, 40)), layers.LSTM(5)):
            model.add(layer)
        model.add(layers.Dense(4, activation="softmax"))
        model.compile(keras.optimizers.SGD(lr=0.05), "categorical_crossentropy")
        model.save(file)
    model = keras.models.load_model(file)
    gradients = backend.gradients(model.output[:, 0], model.trainable_weights)
    # Keras lets an update race with gradients that still read its weight, on real 1.15 too.
    racing = model.optimizer.get_gradients
    model.optimizer.get_gradients = lambda loss, weights: tf.tuple(racing(loss, weights))
    return {
        "outputs": model.predict(IMAGES),
        "gradients": flat(backend.function([model.input], gradients)([IMAGES])),
        "losses": [model.train_on_batch(IMAGES, LABELS) for _ in range(5)],
    }


def optimize_with_scipy():
    with tf.Graph().as_default(), tf.Session() as session:
        point, unused = tf.Variable([[7.0, 7.0], [1.0, -2.0]]), tf.Variable(3.0)
        scale, seen, results = tf.placeholder(tf.float32), [], []
        loss = scale * tf.reduce_sum(tf.square(point - 0.5) + tf.sin(point))
        for options in (
            {"options": {"maxiter": 3}},
            {"var_to_bounds": {point: ([1, -np.inf], 5)}},
            {"method": "SLSQP", "equalities": [point[0, 0] - 2], "inequalities": [point[1, 1] - 1]},
        ):
            session.run(tf.global_variables_initializer())
            optimizer = tf.contrib.opt.ScipyOptimizerInterface(loss, **options)
            optimizer.minimize(session, {scale: 2}, fetches=[loss], loss_callback=seen.append)
            results += session.run([point, unused])
        return {"outputs": flat(results), "losses": seen[:4]}


def settings():
    def outcome(change):
        own = tf.contrib.training.HParams(rate=0.1, size=3, on=True, name="a", sizes=[1, 2])
        try:
            change(own)
        except (ValueError, KeyError) as error:
            return type(error).__name__
        return [own.to_json(sort_keys=True), own.get("other", 1), "rate" in own, str(own)]

    texts = ["", "rate=1, size=4,on=false,name=b c", "sizes=[3,4,5],on=0", "size=0.5", "other=1"]
    texts += ["size=1,size=2", "size=[1]", "sizes=1", "size", "on=maybe", "rate=-1e-3,name="]
    changes = [lambda own, text=text: own.parse(text) for text in texts]
    for values in ({"rate": 2}, {"size": 2.5}, {"size": True}, {"name": 1}, {"other": 1}):
        changes.append(lambda own, values=values: own.parse_json(json.dumps(values)))
    changes += [lambda own: own.add_hparam("size", 1), lambda own: own.del_hparam("rate")]
    return [outcome(change) for change in changes]


def flat(arrays):
    return np.concatenate([np.ravel(each) for each in arrays])


numbers = {build.__name__: train_graph(build) for build in (convolutional, recurrent, with_slim)}
numbers["scipy"] = optimize_with_scipy()
if "--without-keras" not in sys.argv:
    numbers["keras"] = train_keras()
report = {
    "numbers": {
        f"{model} {kind}": np.ravel(values).tolist()
        for model, found in numbers.items()
        for kind, values in found.items()
    },
    "settings": settings(),
}
(FOLDER / f"{MODE}.json").write_text(json.dumps(report))

"""Functions that compute as in TensorFlow 1, but know less of their result's shape."""

import functools

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import tensor_util


@functools.wraps(tf.nn.conv2d_transpose)
def conv2d_transpose(*arguments, **options):
    """TensorFlow 2 takes the batch's size from the input, where version 1 took `output_shape`'s."""
    result = tf.nn.conv2d_transpose(*arguments, **options)
    if not tf.executing_eagerly() and result.op.type == "Conv2DBackpropInput":
        result.set_shape(tensor_util.constant_value_as_shape(result.op.inputs[0]))
    return result

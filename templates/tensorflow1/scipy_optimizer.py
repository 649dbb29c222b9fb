"""tf.contrib.opt.ScipyOptimizerInterface, which has no successor."""

import numpy as np
import scipy.optimize
import tensorflow.compat.v1 as tf


class ScipyOptimizerInterface:
    """Minimizes a loss with scipy.optimize.minimize, over all variables as one vector."""

    def __init__(
        self,
        loss,
        var_list=None,
        equalities=None,
        inequalities=None,
        var_to_bounds=None,
        **optimizer_kwargs
    ):  # fmt: skip
        self.optimizer_kwargs = optimizer_kwargs
        self._loss = loss
        self._variables = tf.trainable_variables() if var_list is None else list(var_list)
        self._gradient = self._gradient_of(loss)
        self._constraints = [
            (kind, tensor, self._gradient_of(tensor))
            for kind, tensors in (("eq", equalities), ("ineq", inequalities))
            for tensor in tensors or ()
        ]
        self._bounds = None if var_to_bounds is None else self._bounds_of(var_to_bounds)
        self._inputs = [tf.placeholder(each.dtype.base_dtype) for each in self._variables]
        self._updates = [each.assign(new) for each, new in zip(self._variables, self._inputs)]

    def minimize(
        self,
        session=None,
        feed_dict=None,
        fetches=None,
        step_callback=None,
        loss_callback=None,
        **run_kwargs
    ):  # fmt: skip
        session = session or tf.get_default_session()

        def at(vector, tensors):
            trial = dict(zip(self._variables, self._unpacked(vector)))
            return session.run(tensors, {**trial, **(feed_dict or {})})

        def loss_and_gradient(vector):
            loss, gradient, *fetched = at(vector, [self._loss, self._gradient, *(fetches or ())])
            if loss_callback:
                loss_callback(*fetched)
            return loss, gradient.astype("float64")

        def function_of(tensor):
            return lambda vector: at(vector, [tensor])

        constraints = [
            {"type": kind, "fun": function_of(tensor), "jac": function_of(gradient)}
            for kind, tensor, gradient in self._constraints
        ]
        start = np.concatenate([np.ravel(value) for value in session.run(self._variables)])
        result = scipy.optimize.minimize(
            loss_and_gradient,
            start.astype("float64"),
            jac=True,
            callback=step_callback,
            constraints=constraints,
            bounds=self._bounds,
            **{"method": "L-BFGS-B", **self.optimizer_kwargs}
        )  # fmt: skip
        session.run(self._updates, dict(zip(self._inputs, self._unpacked(result.x))), **run_kwargs)

    def _gradient_of(self, tensor):
        parts = zip(tf.gradients(tensor, self._variables), self._variables)
        filled = [tf.zeros_like(variable) if part is None else part for part, variable in parts]
        return tf.concat([tf.reshape(part, [-1]) for part in filled], 0)

    def _bounds_of(self, var_to_bounds):
        bounds = []
        for variable in self._variables:
            limits = var_to_bounds.get(variable, (-np.inf, np.inf))
            bounds += zip(*(np.broadcast_to(each, _shape(variable)).ravel() for each in limits))
        return bounds

    def _unpacked(self, vector):
        shapes = [_shape(variable) for variable in self._variables]
        ends = np.cumsum([int(np.prod(shape)) for shape in shapes])
        return [part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), shapes)]


def _shape(variable):
    return variable.shape.as_list()

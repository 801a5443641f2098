"""TensorFlow and Keras, imported without their chatter."""

import logging
import os

from edge.banners import no_banners

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
with no_banners():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices()
for name in ("tensorflow", "absl"):
    logging.getLogger(name).setLevel(logging.ERROR)

__all__ = ["keras", "tf"]

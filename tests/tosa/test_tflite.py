"""A pretrained ResNet-18 goes from TensorFlow to TensorFlow Lite and on to TOSA, in two types."""

import functools

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from converted import cached
from huggingface_hub import hf_hub_download
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file

import tilefold
from programs import execute

SIDE = 224


def images(count, seed):
    """Noise with a photograph's spectrum, at about the scale that the network was trained on."""
    noise = np.random.default_rng(seed).standard_normal((count, 3, SIDE, SIDE))
    frequencies = np.fft.fftfreq(SIDE)
    falloff = np.hypot(frequencies[:, None], frequencies) + 1 / SIDE
    pixels = np.fft.ifft2(np.fft.fft2(noise) / falloff).real
    return np.ascontiguousarray((pixels / pixels.std()).transpose(0, 2, 3, 1), np.float32)


def resnet18():
    import tensorflow as tf

    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))

    def padded(x, margin):
        return tf.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)])

    def convolve(x, name, norm, stride):
        kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0)
        parts = ("running_mean", "running_var", "bias", "weight")
        x = tf.nn.conv2d(padded(x, len(kernel) // 2), kernel, stride, "VALID")
        return tf.nn.batch_normalization(x, *(weights[f"{norm}.{part}"] for part in parts), 1e-5)

    def block(x, name, stride):
        y = tf.nn.relu(convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
        if stride > 1:
            x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return tf.nn.relu(x + convolve(y, f"{name}.conv2", f"{name}.bn2", 1))

    @tf.function(input_signature=[tf.TensorSpec((1, SIDE, SIDE, 3))], autograph=False)
    def network(x):
        x = tf.nn.max_pool2d(padded(tf.nn.relu(convolve(x, "conv1", "bn1", 2)), 1), 3, 2, "VALID")
        for layer, stride in enumerate([1, 2, 2, 2], 1):
            x = block(block(x, f"layer{layer}.0", stride), f"layer{layer}.1", 1)
        features = tf.reshape(tf.nn.avg_pool2d(x, x.shape[1], 1, "VALID"), (1, -1))
        return features, tf.matmul(features, weights["fc.weight"].T) + weights["fc.bias"]

    return network


def write_tflite(dtype, path):
    import tensorflow as tf

    network = resnet18()
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [network.get_concrete_function()], network
    )
    if dtype == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([image[None]] for image in images(4, 0))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    path.write_bytes(converter.convert())


def convert(dtype):
    """TensorFlow Lite's interpreter, on its reference kernels, and the TOSA file of one network."""
    lite = cached(f"{dtype}.tflite", functools.partial(write_tflite, dtype), __file__, "tflite")

    def write_tosa(path):
        execute("tosa-converter-for-tflite", lite, "--text", "--emit-debug-info", "-o", path)

    interpreter = Interpreter(str(lite), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    return interpreter, cached(f"{dtype}.mlir", write_tosa, __file__, "tflite")


def interpret(interpreter, x):
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(output["index"]) for output in interpreter.get_output_details()]


def features_and_logits(outputs):
    """The converter puts the outputs in an order of its own."""
    return sorted(outputs, key=np.size)


def test_the_float_network_agrees_with_tensorflow_lite():
    interpreter, path = convert("float32")
    model = tilefold.compile(path)
    for image in images(2, 1)[:, None]:
        for got, want in zip(model(image), interpret(interpreter, image), strict=True):
            assert want.std() > 0.1
            assert_allclose(got, want, rtol=0, atol=1e-4)


def test_the_int8_network_agrees_with_tensorflow_lite():
    interpreter, path = convert("int8")
    model = tilefold.compile(path)
    scale, zero = interpreter.get_input_details()[0]["quantization"]
    for image in images(2, 2)[:, None]:
        x = np.clip(np.rint(image / scale) + zero, -128, 127).astype(np.int8)
        features, logits = features_and_logits(model(x))
        their_features, their_logits = features_and_logits(interpret(interpreter, x))
        assert len(np.unique(their_features)) > 20
        assert_array_equal(features, their_features, strict=True)
        # The converter asks for two roundings in the last layer, where the interpreter does one.
        assert_allclose(logits, their_logits.astype(int), rtol=0, atol=1)
        assert np.mean(logits != their_logits) < 0.03

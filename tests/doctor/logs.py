"""Logs composed from the tools' message formats."""

STAMP = "2024-02-03 04:05:06.789012:"


def opened(*names):
    return "".join(
        f"{STAMP} I dso_loader.cc:49] Successfully opened dynamic library {name}\n"
        for name in names
    )


def not_opened(*names, tail=""):
    return "".join(
        f"{STAMP} W dso_loader.cc:60] Could not load dynamic library '{name}'; "
        f"dlerror: {name} not found{tail}\n"
        for name in names
    )


def found(name, capability):
    return (
        f"{STAMP} I gpu_device.cc:1720] Found device 0 with properties:\n"
        f"pciBusID: 0000:65:00.0 name: {name} computeCapability: {capability}\n"
    )


def created(name, capability):
    return (
        f"{STAMP} I gpu_device.cc:1616] Created device /job:localhost/replica:0/task:0/"
        f"device:GPU:0 with 7000 MB memory:  -> device: 0, name: {name}, "
        f"pci bus id: 0000:65:00.0, compute capability: {capability}\n"
    )


T4 = created("Tesla T4", "7.5")
PASCAL = created("NVIDIA GeForce GTX 1070", "6.1")
SKIPPED = f"{STAMP} W gpu_device.cc:1757] Cannot dlopen some GPU libraries.\n"
TRAINED = "Epoch 1/2\n40/40 [======] - 2s 9ms/step - loss: 0.6931 - accuracy: 0.5100\n"
NO_GPU = "Num GPUs Available:  0\n"
NOISE = (
    f"{STAMP} E cuda_dnn.cc:9261] Unable to register cuDNN factory: Attempting to register\n"
    f"{STAMP} W py_utils.cc:38] TF-TRT Warning: Could not find TensorRT\n"
    f"{STAMP} I cuda_executor.cc:901] successful NUMA node read from SysFS had negative value\n"
)
NO_KERNEL = "status: Internal: no kernel image is available for execution on the device\n"
NO_CONVOLUTION = "UnknownError: Failed to get convolution algorithm.\n"
BLAS = "InternalError: Blas GEMM launch failed : a.shape=(64, 8)\n"

R_INSTALLER = (
    opened("cudart64_101.dll", "cudnn64_7.dll")
    + created("Quadro T1000", "7.5")
    + "Error: invalid version specification 'gpu'\n"
)
CUSOLVER = (
    found("GeForce GTX 1650", "7.5")
    + opened("cudart64_110.dll", "cublas64_11.dll")
    + not_opened("cusolver64_10.dll")
    + opened("cusparse64_11.dll", "cudnn64_8.dll")
    + SKIPPED
)
SLASHLESS = (
    "name: GeForce GTX 1080 Ti major: 6 minor: 1 memoryClockRate(GHz): 1.5\n"
    + opened("libcuda.so.1", "libcudart.so.10.0", "libcublas.so.10.0")
    + not_opened("libcudnn.so.7", tail="; LD_LIBRARY_PATH: /opt/lib:usr/local/cudnn/lib64")
    + SKIPPED
)
NO_CUDA_11 = not_opened("cudart64_110.dll", "cusolver64_11.dll", "cudnn64_8.dll") + SKIPPED
SPYDER = (
    "C:\\envs\\lab\\python.exe doesn\u2019t have the spyder\u2011kernels module or the right "
    "version of it installed (>= 2.3.0 and < 2.4.0)."
)

FAULTS = {
    "r-installer-bug": [R_INSTALLER],
    "missing-cuda-lib": [
        CUSOLVER,
        SLASHLESS,
        NO_CUDA_11,
        SKIPPED,
        "ImportError: libcublas.so.9.0: cannot open shared object file: No such file or directory",
        "ImportError: Could not find 'cudart64_100.dll'.\nImportError: DLL load failed: x",
        T4 + "Could not load library libcudnn_ops_infer.so.8. Error: no such file",
        "Could not load dynamic library 'cudnn64_8.dll'; dlerror: Modul wurde nicht gefunden.",
    ],
    "windows-no-gpu-build": [
        "WARNING:tensorflow:TensorFlow GPU support is not available on native Windows",
        "PS C:\\Users\\ada> python check.py\nTensorFlow version: 2.17.0\n" + NO_GPU,
        f"C:\\Users\\ada>python check.py\n{STAMP} I tensorflow/core/util/port.cc:113] x\n[]\n",
    ],
    "cpu-only-build": [
        ">>> tf.test.is_built_with_cuda()\nFalse",
        "tensorflow-cpu 2.15.0\n" + NO_GPU,
    ],
    "numpy-abi": [
        "ValueError: NoneType copy mode not allowed.",
        "A module that was compiled using NumPy 1.x cannot be run in\nNumPy 2.2.6 as it may crash.",
        "AttributeError: module 'numpy' has no attribute 'object'.",
        "ValueError: numpy.dtype size changed, may indicate binary incompatibility.",
        "ImportError: this build needs another NumPy",
        "AttributeError: 'builtin_function_or_method' object has no attribute '_tf_api_names'",
    ],
    "protobuf-mismatch": [
        "TypeError: Descriptors cannot be created directly.",
        "ImportError: cannot import name 'runtime_version' from 'google.protobuf'",
        "from google.protobuf.pyext import _message\nImportError: cannot import name '_message'",
    ],
    "cudnn-mismatch": [
        "Loaded runtime CuDNN library: 8.2.4 but source was compiled with: 8.6.0." + NO_CONVOLUTION,
        T4 + "Autotuner could not find any supported configs for HLO: %cudnn-conv",
    ],
    "cudnn-dropped-gpu": [
        "NOT_FOUND: <unknown cudnn status: 5003>",
        PASCAL + "Loaded cuDNN version 91400\nAutotuner could not find any supported configs",
    ],
    "libdevice-ptxas": [
        "INTERNAL: XLA requires ptxas version 11.8 or higher",
        T4 + "INTERNAL: libdevice not found at ./libdevice.10.bc",
        "INTERNAL: ptxas 12.3.103 has a bug that we think can affect XLA.",
        "OP_REQUIRES failed at xla_ops.cc:400 : Not found: ./bin/ptxas not found",
    ],
    "zlibwapi": [
        "Could not locate zlibwapi.dll. Please make sure it is in your library path!",
        "Could not load library cudnn_cnn_infer64_8.dll. Error code 193",
    ],
    "driver-too-old": [
        "Status: CUDA driver version is insufficient for CUDA runtime version",
        T4 + "Driver Version: 470.82.01\nfailed to load PTX: CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
    ],
    "driver-mismatch": [
        "cuInit: CUDA_ERROR_NO_DEVICE\nkernel version 535.54.3 does not match DSO version 535.86.5",
        "libcuda reported version is: 550.90.7\nkernel reported version is: 550.54.14",
    ],
    "no-device": [
        "failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
        not_opened("libcudart.so.11.0", "libcuda.so.1"),
        "failed call to cuInit: CUDA_ERROR_UNKNOWN\nlibcuda reported version is: 550.54.14\n"
        "kernel reported version is: 550.54.14",
    ],
    "gpu-too-new": [
        created("NVIDIA GeForce RTX 5070", "12.0") + "C:\\Users\\x CUDA_ERROR_INVALID_PTX",
        opened("libcublas.so.10.0") + found("A100-PCIE-40GB", "8.0") + BLAS,
        found("GeForce RTX 3090", "8.6") + NO_KERNEL,
    ],
    "gpu-too-old": [
        found("GeForce GTX 660", "3.0") + "The minimum required Cuda capability is 3.5.",
        opened("cudart64_101.dll") + found("GeForce 940MX", "5.0") + NO_KERNEL,
        found("Quadro 600", "2.1") + "The minimum required Cuda capability is 3.0.",
    ],
    "gpu-memory": [
        T4 + TRAINED + "ResourceExhaustedError: OOM when allocating tensor with shape[9,9]",
        "Could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR\n" + NO_CONVOLUTION,
        opened("libcublas.so.10.0") + T4 + "CUBLAS_STATUS_EXECUTION_FAILED\n" + BLAS,
    ],
    "model-version": [
        "ValueError: Unknown dtype policy: 'DTypePolicy'.",
    ],
    "keras-version": [
        "ValueError: File format not supported. Keras 3 only supports V3 `.keras` files",
        "File \"keras/engine/saving.py\"\nAttributeError: 'str' object has no attribute 'decode'",
        "AttributeError: 'Sequential' object has no attribute 'fit_generator'",
        "ImportError: cannot import name 'get_config' from 'tensorflow.python.eager.context'",
        NO_CUDA_11 + "ImportError: something in Keras is amiss",
        "ImportError: Keras requires TensorFlow 2.2 or higher.",
        "Error in py_call_impl: Only input tensors may be passed as positional arguments. "
        "The following argument value should be passed as a keyword argument: <Sequential x>",
    ],
    "tensorflow-version": [
        "AttributeError: module 'tensorflow' has no attribute 'placeholder'",
        "Unable to find an entry point named 'TF_Example' in DLL 'tensorflow'.",
    ],
    "tensorflow-gpu-removed": [
        "Downloading tensorflow-gpu-2.12.0.tar.gz (2.6 kB)",
        "Failed to build `tensorflow-gpu==2.12.0`",
    ],
    "no-wheel": [
        "ERROR: No matching distribution found for tensorflow==2.10.1",
        "Because tensorflow==2.15.1 has no wheels with a matching Python ABI tag",
        "UnsatisfiableError: conflicts\n  - tensorflow-gpu -> python[version='3.7.*']",
    ],
    "and-cuda-uninstallable": [
        'No matching distribution found for tensorrt-libs==8.6.1; extra == "and-cuda"',
        "No solution found: Because nvidia-nccl-cu12==2.21.5 has no wheels with a matching tag",
    ],
    "spyder-kernels": [SPYDER, "python.exe: No module named spyder_kernels"],
    "wrong-python": [
        "Error: Python module tensorflow.keras was not found.",
        "Cell In[1], line 1\nModuleNotFoundError: No module named 'tensorflow'",
    ],
    "glibcxx": [
        "ImportError: /usr/lib64/libstdc++.so.6: version `CXXABI_1.3.11' not found",
        "ImportError: /usr/lib/libcrypto.so.3: version `OPENSSL_3.3.0' not found",
    ],
    "metal-mismatch": ["NotFoundError: dlopen(/x/libmetal_plugin.dylib, 6): Symbol not found"],
    "windows-dll-init": [
        "ImportError: DLL load failed: 动态链接库(DLL)初始化例程失败。",
        "DLL load failed while importing _pywrap_tensorflow_internal: Modulen blev ikke fundet.",
    ],
    "cpu-instructions": [">>> import tensorflow\nIllegal instruction (core dumped)"],
    "inconclusive": [
        NOISE + NO_GPU,
        T4 + NO_CONVOLUTION,
        T4 + "Traceback (most recent call last):\nValueError: shapes differ",
        "ResourceExhaustedError: OOM when allocating tensor on /device:CPU:0 by allocator cpu\n"
        "Traceback (most recent call last):",
    ],
}

HEALTHY = [
    "UserWarning: Protobuf gencode version 5.28.3 is exactly one major version older than the "
    "runtime version 6.31.1",
    "Creating TensorFlow device (/gpu:0) -> (device: 0, name: Tesla K80, pci bus id: 0000:00:04.0)",
    "RuntimeWarning: numpy.dtype size changed, may indicate binary incompatibility.\n" + T4,
    not_opened("libnvinfer.so.7", "libnvinfer_plugin.so.7", "libcupti.so.11.2") + T4,
    not_opened("cudart64_110.dll") + opened("cudart64_110.dll") + T4,
    "Could not find cuda drivers on your machine, GPU will not be used.\n" + NOISE + T4,
    found("Quadro 600", "2.1") + "The minimum required Cuda capability is 3.5.\n" + T4,
    T4 + "failed to allocate 7.2G from device: CUDA_ERROR_OUT_OF_MEMORY\n" + TRAINED,
    T4 + "Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.1GiB with "
    "freed_by_count=0. The caller indicates that this is not a failure",
    T4 + "Couldn't invoke ptxas.exe --version\nRelying on driver to perform ptx\n" + TRAINED,
    PASCAL + "Loaded cuDNN version 91002\n40/40 1s 3ms/step - accuracy: 0.51 - loss: 0.69",
    "Metal device set to: Apple M2\n[PhysicalDevice(name='/physical_device:GPU:0')]",
    NOISE,
]


def traceback(*packages, error):
    frames = (
        f'  File "/env/lib/python3.11/site-packages/{name}/__init__.py", line 9, in <module>\n'
        for name in packages
    )
    return f"Traceback (most recent call last):\n{''.join(frames)}{error}\n"


# Each with what its fix must hold.
OTHER_PACKAGES = [
    (
        "addon-mismatch",
        "--add some-ops",
        "NotFoundError: /env/lib/python3.11/site-packages/some_ops/_ops.so: undefined "
        "symbol: _ZN10tensorflow8OpKernel4nameEv",
    ),
    (
        "addon-mismatch",
        '"tensorflow-text==2.19.*"',
        "tensorflow==2.19.1\n/env/site-packages/tensorflow_text/ops/_a.so: undefined symbol: "
        "_ZN3tsl6StatusC1Ev",
    ),
    (
        "addon-mismatch",
        "--add tensorflow-probability",
        "ImportError: This version of TensorFlow Probability requires TensorFlow version >= 2.18",
    ),
    (
        "addon-mismatch",
        "--add tensorflow-addons",
        traceback(
            "tensorflow_addons", error="ModuleNotFoundError: No module named 'keras.src.engine'"
        ),
    ),
    (
        "addon-mismatch",
        "--add sleepnet",
        traceback(
            "sleepnet",
            error="ImportError: cannot import name 'tracking' from 'tensorflow.python.training'",
        ),
    ),
    (
        "keras-version",
        "--keras 2 --add segnet",
        traceback("segnet", error="ModuleNotFoundError: No module named 'keras.engine'"),
    ),
    (
        "keras-version",
        "tf-keras",
        "module 'tensorflow._api.v2.compat.v2.__internal__' has no attribute "
        "'register_load_context_function'",
    ),
    (
        "dependency-drift",
        'install "setuptools<81"',
        traceback("tensorboard", error="ModuleNotFoundError: No module named 'pkg_resources'"),
    ),
    (
        "dependency-drift",
        "wrapt",
        "TypeError: this __dict__ descriptor does not support '_DictWrapper' objects",
    ),
    (
        "dependency-drift",
        "ml_dtypes==0.2.0",
        "AttributeError: module 'ml_dtypes' has no attribute 'float8_e4m3b11'",
    ),
    (
        "dependency-drift",
        "typing-extensions>=4.6",
        "ImportError: cannot import name 'TypeAliasType' from 'typing_extensions'",
    ),
    (
        "dependency-drift",
        "flatbuffers",
        traceback(
            "tensorflow", error="AttributeError: module 'flatbuffers' has no attribute 'Builder2'"
        ),
    ),
    (
        "dependency-drift",
        "scipy",
        traceback("tensorflow", "scipy", error="TypeError: a bytes-like object is required"),
    ),
    (
        "tensorflow-version",
        "--tensorflow 2.15",
        "AttributeError: module 'tensorflow' has no attribute 'estimator'",
    ),
    (
        "tensorflow-version",
        "--tensorflow 1.15",
        "AttributeError: module 'tensorflow' has no attribute 'truncated_normal'",
    ),
    (
        "tensorflow-version",
        "--as-of",
        "ModuleNotFoundError: No module named 'tensorflow.python.training.tracking'",
    ),
    (
        "two-tensorflows",
        "Uninstall",
        traceback(
            "tensorflow", error="ImportError: cannot import name 'x' from 'tensorflow.python.util'"
        ),
    ),
    (
        "framework-clash",
        "--add torch",
        "ImportError: /env/site-packages/torch/lib/libtorch_cuda.so: undefined symbol: "
        "ncclCommWindowRegister",
    ),
    (
        "framework-clash",
        "--add torch",
        ">>> import torch\n>>> import tensorflow\nSegmentation fault",
    ),
    (
        "conda-no-cuda",
        "CONDA_OVERRIDE_CUDA",
        "nothing provides __cuda needed by tensorflow-2.17.0-cuda120py312",
    ),
    ("not-nvidia", "ROCm", "E rocm_driver.cc:302] failed call to hipInit: HIP_ERROR_InvalidDevice"),
    (
        "not-nvidia",
        "2.10",
        "NotFoundError: C:\\env\\lib\\site-packages\\tensorflow-plugins\\tfdml_plugin.dll "
        "not found",
    ),
    ("not-nvidia", "--gpu none", "NotFoundError: libsycl.so.7: cannot open shared object file"),
    (
        "windows-long-path",
        "LongPathsEnabled",
        "HINT: this system does not have Windows Long Path support enabled.",
    ),
    (
        "cpu-instructions",
        "AVX",
        "*** caught illegal operation ***\naddress 0x7f, cause 'illegal operand'",
    ),
    (
        "gpu-too-new",
        "--gpu sm_120",
        "LLVM ERROR: PTX version 8.5 does not support target 'sm_120'.",
    ),
]
EVERY_FAULT = [(code, log) for code, logs in FAULTS.items() for log in logs]
EVERY_FAULT += [(code, log) for code, _, log in OTHER_PACKAGES]

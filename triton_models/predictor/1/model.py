from skysweep.vision.triton_stages import PredictorStage as TritonPythonModel  # noqa: F401

from skysweep.vision.triton_stages import PredictorStage as TritonPythonModel

__all__ = ["TritonPythonModel"]

from skysweep.vision.triton_stages import OpinionStage as TritonPythonModel

__all__ = ["TritonPythonModel"]

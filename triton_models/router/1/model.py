from skysweep.vision.triton_stages import RouterStage as TritonPythonModel

__all__ = ["TritonPythonModel"]

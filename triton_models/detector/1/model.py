from skysweep.vision.triton_stages import DetectorStage as TritonPythonModel

__all__ = ["TritonPythonModel"]

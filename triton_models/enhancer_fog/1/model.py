from skysweep.vision.triton_stages import EnhancerStage as TritonPythonModel

__all__ = ["TritonPythonModel"]

"""Zero-DCE, FFA-Net, the Deep Detail Network and their distilled union: networks, losses and training."""

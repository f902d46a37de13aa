"""The MobileNetV2 that classifies CIFAR-10, and the normalisation that it expects."""

from torchvision.models import MobileNetV2

CIFAR_MEAN = (125.3 / 255, 123.0 / 255, 113.9 / 255)
CIFAR_STD = (63.0 / 255, 62.1 / 255, 66.7 / 255)
WIDTH = 0.5

# Expansion, channels, repeats and stride of each stage.
STAGES = [
    [1, 16, 1, 1],
    [6, 24, 2, 1],
    [6, 32, 3, 2],
    [6, 64, 4, 2],
    [6, 96, 3, 1],
    [6, 160, 3, 2],
    [6, 320, 1, 1],
]


def build_mobilenet() -> MobileNetV2:
    """Return an untrained MobileNetV2 for 32 x 32 images.

    The stem and the second stage keep the resolution: ImageNet's strides would leave one pixel.
    """
    network = MobileNetV2(num_classes=10, width_mult=WIDTH, inverted_residual_setting=STAGES)
    network.features[0][0].stride = (1, 1)
    return network

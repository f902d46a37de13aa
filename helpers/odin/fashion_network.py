"""The small network that classifies Fashion-MNIST, and the normalisation that it expects."""

from torch import Tensor, nn

FASHION_MEAN = (0.286,)
FASHION_STD = (0.353,)


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class FashionNetwork(nn.Module):
    """Maps normalised images, (n, 1, 28, 28), to 10 logits. It is small enough for a slider.

    `features(images)` gives the 64 penultimate features, and `classifier` maps those to logits.
    """

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            _convolution(1, 16, size=5, stride=2),
            _convolution(16, 32, size=3, stride=2),
            _convolution(32, 32, size=3, stride=1),
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear(32 * 7 * 7, 64),
            nn.ReLU(),
        )
        self.classifier = nn.Linear(64, 10)

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier(self.features(images))

"""What is made from a model's play: videos, ONNX files and Minari datasets."""

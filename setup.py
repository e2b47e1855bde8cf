"""Lists the packages: `models/` ships inside `edge`, which setup.cfg alone cannot express."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["edge", "edge.*"]), "edge.models"],
    package_dir={"edge": "edge", "edge.models": "models"},
    package_data={
        "": ["*.model", "*.tflite", "*.html", "*.css", "*.js", "*.toml", "*.md", "*.csv"]
    },
)

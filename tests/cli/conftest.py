import shutil

import pytest
from cli.driving import ASSAYS, MIXED, train


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    return train(tmp_path_factory.mktemp("binary"), MIXED, "--label", "active", epochs=40)


@pytest.fixture(scope="session")
def regression(tmp_path_factory):
    return train(tmp_path_factory.mktemp("regression"), MIXED, "--label", "value")


@pytest.fixture(scope="session")
def multiclass(tmp_path_factory):
    return train(tmp_path_factory.mktemp("multiclass"), MIXED, "--label", "kind")


@pytest.fixture(scope="session")
def several(tmp_path_factory):
    return train(
        tmp_path_factory.mktemp("several"), ASSAYS, "--label", "ASSAY *", "--split", "set", epochs=40
    )


@pytest.fixture(params=["binary", "regression", "multiclass"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def copy(binary, tmp_path):
    """A run's folder that a test may change."""
    return shutil.copytree(binary.folder, tmp_path / "copy")

"""Opening a model file of any released format."""

from hoplearn.core.files import PathLike
from hoplearn.core.modelfile import FORMAT, read_model_file, read_version, refusing_damage
from hoplearn.evaluation.task import M
from hoplearn.migration import migrate


def load_as(model_class: type[M], path: PathLike, **settings: object) -> M:
    """Open a file that holds a model of this class. Importing the class has declared its records."""
    contents = read_model_file(path)
    with refusing_damage(path):
        if read_version(path).format < FORMAT:
            contents = migrate(contents)
        return model_class._from_contents(contents, **settings)

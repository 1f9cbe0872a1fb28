# The public names. None may equal that of a top-level module, which would shadow it on import.
from .corpora.corpus import Corpus as Corpus
from .corpora.text import read_corpus as read_corpus
from .errors import InputError as InputError
from .errors import InputWarning as InputWarning
from .models.greibach.prior import Prior as Prior
from .workflows.compare import compare as compare

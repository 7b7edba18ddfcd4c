from .format_1 import from_format_1 as from_format_1
from .options import ReaderOptions as ReaderOptions
from .reading import Interpretation as Interpretation
from .reading import interpret as interpret
from .reading import read_draws as read_draws
from .reading import read_psa as read_psa
from .reading import read_table as read_table

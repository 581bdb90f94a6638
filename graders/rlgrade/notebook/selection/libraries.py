"""What is known about libraries. Whatever is not listed may change or return what it is given."""

import sys

import numpy as np


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PROVIDED = words("numpy scipy matplotlib mpl_toolkits pylab gymnasium tqdm IPython rlgrade")
INSTALLED = PROVIDED | sys.stdlib_module_names

# Packages whose functions leave their arguments alone, apart from those in CHANGE.
PLOTTING = words("matplotlib mpl_toolkits seaborn plotly networkx IPython rlgrade imageio PIL")
HARMLESS = PLOTTING | words("""numpy pylab scipy pandas math statistics time datetime json pprint
    textwrap tabulate builtins collections copy itertools functools typing dataclasses enum random
    gymnasium gym tqdm os sys pathlib pickle csv warnings logging types fractions decimal re string
    abc numbers contextlib inspect numba torch""")

# As methods these change their owner, and as functions their first argument.
CHANGE = words("""append appendleft extend insert add update clear remove discard reverse sort fill
    shuffle put put_along_axis putmask place copyto fill_diagonal at resize setattr delattr
    __setitem__ __setattr__ pop popleft popitem setdefault""")
TAKE_A_PART = words("pop popleft popitem setdefault get getattr hasattr next")
OVERWRITE = words("copy overwrite_input overwrite_a overwrite_b")  # keywords that allow a change
NUMPY_COPIES = words("append insert sort resize max min sum")
CHANGE_SETTINGS = words("chdir setrecursionlimit register register_envs putenv addsitedir reload")
USE_FILES = words("""open save savez savez_compressed savetxt load loadtxt genfromtxt tofile
    fromfile write_text write_bytes read_text read_bytes to_csv read_csv makedirs mkdir dump
    writelines exists isfile is_file listdir iterdir glob rename unlink touch memmap savemat loadmat
    save_npz load_npz to_json read_json to_pickle read_pickle""")
DRAW = words("""random rand randn randint integers choice choices uniform normal beta binomial
    permutation sample gauss multinomial exponential randrange standard_normal rvs dirichlet poisson
    betavariate random_sample geometric gumbel shuffle""")
SEED = words("seed set_state setstate manual_seed")
MOVE = words("step reset")
BY_CHANCE = DRAW | SEED | MOVE

# These keep a function for later. Others may call one at once.
WRAP = words("""partial partialmethod wraps cache lru_cache vectorize frompyfunc njit jit property
    staticmethod classmethod defaultdict field MethodType register""")
ITERATE = words("iter map filter zip enumerate reversed tqdm")
LOOK_AT = words("""len int float bool str repr print format hash id isinstance issubclass
    callable range display dumps render close join startswith endswith index count flush""")
COPY = words("list tuple set frozenset dict sorted deque copy items keys values")
COLLECT = COPY | ITERATE
MAKE_ARRAYS = (DRAW | MOVE) - words("choice choices sample")
MAKE_ARRAYS |= words("""array zeros ones full empty eye zeros_like ones_like full_like arange where
    linspace stack vstack hstack concatenate tile repeat mean std var median amax amin argmax argmin
    argsort cumsum prod dot nonzero flatnonzero argwhere astype item tolist flatten round clip abs
    any all convolve interp isclose allclose unique""")
READ_ONLY = (
    LOOK_AT | MAKE_ARRAYS | {*dir(str), *dir(bytes), *dir(np.ndarray), *dir(frozenset), *COPY}
)
READ_ONLY -= {"partition", "byteswap", "setfield", *(n for n in dir(np.ndarray) if "__" in n)}
# These attributes stay as they are when their owner is filled, trained or stepped.
FIXED = words("shape size ndim dtype n nS nA action_space observation_space spec __name__")
NAMESPACES = words("__main__ __globals__ f_globals user_ns")

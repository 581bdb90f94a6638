"""What is known about libraries' functions and methods. Anything else may change its arguments."""

import sys


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


PROVIDED = _words("numpy scipy matplotlib mpl_toolkits pylab gymnasium tqdm IPython rlgrade")
INSTALLED = PROVIDED | sys.stdlib_module_names

# Libraries whose functions leave their arguments alone, apart from the exceptions below.
PLOTTING = _words("matplotlib mpl_toolkits pylab seaborn plotly networkx IPython rlgrade")
NUMERIC = _words("numpy scipy pandas math statistics time datetime json pprint textwrap tabulate")
GENERAL = _words("""builtins collections copy itertools functools typing dataclasses enum random
    gymnasium gym tqdm os sys pathlib pickle csv warnings logging types fractions decimal""")
# Any other library, even a standard one, may read or write files.
NO_FILES = _words("""operator heapq bisect re string abc numbers cmath array contextlib threading
    concurrent unittest timeit secrets inspect""")

CHANGE_ARGUMENTS = _words("""shuffle fill_diagonal put put_along_axis putmask place copyto at
    nan_to_num setattr delattr next readinto __setitem__ __setattr__ append extend insert update
    sort fill clear remove setdefault""")
CHANGE_RECEIVER = CHANGE_ARGUMENTS | _words("add discard pop popleft appendleft reverse __next__")
# NumPy's own `append`, `insert` and `sort` return copies, unlike `list.append(x, ...)`.
RETURN_COPIES = _words("numpy.append numpy.insert numpy.sort")
CHANGE_SETTINGS = _words("chdir setrecursionlimit register register_envs putenv addsitedir reload")
TOUCH_FILES = _words("""open save savez savez_compressed savetxt load loadtxt genfromtxt tofile
    fromfile write_text write_bytes read_text read_bytes to_csv read_csv makedirs mkdir dump
    write writelines exists isfile is_file listdir iterdir glob rename unlink touch memmap savemat
    loadmat save_npz load_npz to_json read_json to_pickle read_pickle import_module exec_module
    run_path""")
SEE_EVERYTHING = _words("exec eval globals __main__ __globals__ f_globals user_ns")

TAKE_A_KEY = _words("builtins.max builtins.min builtins.sorted")
CALL_NOTHING = _words("zip enumerate reversed dict list tuple set range abs sum any all")
NUMPY_CALLERS = _words("""vectorize frompyfunc fromfunction piecewise apply_along_axis
    apply_over_axes pad""")

RETURN_SCALARS = _words("len int float bool str repr round print isinstance format hash id type")
RETURN_CONTAINERS = _words("list tuple set frozenset dict sorted deque copy items keys values")
RETURN_ITERATORS = _words("iter zip map filter enumerate reversed tqdm")
RETURN_VIEWS = _words("""asarray asanyarray ascontiguousarray reshape ravel view transpose squeeze
    swapaxes moveaxis expand_dims broadcast_to atleast_1d atleast_2d diagonal diag flip flipud
    fliplr split nditer get choice DataFrame""")
RETURN_NEW_DATA = _words("""range abs sum any all mean std var max min argmax argmin argsort cumsum
    prod dot nonzero astype tolist item flatten round clip count index join format split strip
    lower upper startswith endswith replace deepcopy union intersection difference issubset
    random integers uniform normal beta binomial permutation sample seed randint rand randn
    issuperset isdisjoint title ljust rjust decode encode cumprod take repeat searchsorted
    choices gauss multinomial exponential randrange standard_normal most_common""")
PLAIN_ATTRIBUTES = _words("shape size ndim dtype n __name__")


def may_call_back(function: str) -> bool:
    """Whether a library's function may call a function that it is given."""
    package, name = function.partition(".")[0], function.rpartition(".")[2]
    if package in ("numpy", "math", "statistics", "matplotlib"):
        return name in NUMPY_CALLERS
    return name not in RETURN_SCALARS and not (package == "builtins" and name in CALL_NOTHING)

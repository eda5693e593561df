//! The standard library's modules, which a file of the project can hide.

/// The public modules of Python 3.8 to 3.14, and the two that Python looks for at its start.
const MODULES: &str = "\
    abc aifc annotationlib argparse array ast asynchat asyncio asyncore atexit audioop base64 \
    bdb binascii binhex bisect bz2 cProfile calendar cgi cgitb chunk cmath cmd code codecs \
    codeop collections colorsys compileall compression concurrent configparser contextlib \
    contextvars copy copyreg crypt csv ctypes curses dataclasses datetime dbm decimal difflib \
    dis distutils doctest dummy_threading email encodings ensurepip enum errno faulthandler \
    fcntl filecmp fileinput fnmatch formatter fractions ftplib functools genericpath getopt \
    getpass gettext glob graphlib grp gzip hashlib heapq hmac html http imaplib imghdr imp \
    importlib inspect io ipaddress itertools json keyword lib2to3 linecache locale logging lzma \
    mailbox mailcap math mimetypes mmap modulefinder msilib msvcrt multiprocessing netrc nis \
    nntplib nt ntpath nturl2path numbers opcode operator optparse os ossaudiodev parser pathlib \
    pdb pickle pickletools pipes pkgutil platform plistlib poplib posixpath pprint profile \
    pstats pty pwd py_compile pyclbr pydoc pydoc_data pyexpat queue quopri random re readline \
    reprlib resource rlcompleter runpy sched secrets select selectors shelve shlex shutil signal \
    site sitecustomize smtpd smtplib sndhdr socket socketserver spwd sqlite3 sre_compile \
    sre_constants sre_parse ssl stat statistics string stringprep struct subprocess sunau symbol \
    symtable sys sysconfig syslog tabnanny tarfile telnetlib tempfile termios textwrap threading \
    time timeit tkinter token tokenize tomllib trace traceback tracemalloc tty turtle types \
    typing unicodedata unittest urllib usercustomize uu uuid venv warnings wave weakref \
    webbrowser winreg winsound wsgiref xdrlib xml xmlrpc zipapp zipfile zipimport zlib zoneinfo";

pub(super) fn has_module(name: &[u8]) -> bool {
    let modules = MODULES.as_bytes();
    let is_edge = |at: Option<usize>| at.and_then(|at| modules.get(at)).is_none_or(|&b| b == b' ');
    memchr::memmem::find_iter(modules, name)
        .any(|at| is_edge(at.checked_sub(1)) && is_edge(Some(at + name.len())))
}

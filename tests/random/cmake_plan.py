"""Random CMake projects: a few libraries and test programs, and the ways to get a zero into them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from plan import Plan

HERE = "${CMAKE_CURRENT_BINARY_DIR}"
COPY = "${CMAKE_COMMAND} -E copy"

# Adds up a file, all the files of a directory, or what a plug-in returns.
SUPPORT = """\
#include <dirent.h>
int open(const char *, int, ...), chdir(const char *), strcmp(const char *, const char *);
long read(int, void *, unsigned long);
char *strrchr(const char *, int);
void *dlopen(const char *, int), *dlsym(void *, const char *);
int sum(const char *path) {
  char first = 1, *dot = strrchr(path, '.');
  if (dot && !strcmp(dot, ".so")) return ((int (*)(void))dlsym(dlopen(path, 2), "entry"))();
  DIR *directory = opendir(path);
  if (!directory) return read(open(path, 0), &first, 1) != 1 || first != '0';
  int s = chdir(path), files = 0;
  for (struct dirent *entry; (entry = readdir(directory));)
    if (entry->d_name[0] != '.') s += sum(entry->d_name), files++;
  return s || !files;
}
"""

# How a function `@` can come by its own zero: what precedes it, and the expression.
OWN_ZEROS = [
    ("", "00"),
    ("", "(\"00\"[index] - '0')"),
    ("static int @_table[] = {00, 1};", "@_table[index]"),
    ("const int @_constants[] = {00, 1};", "@_constants[index]"),
    ('static const char *@_texts[] = {"00", "1"};', "(*@_texts[index] - '0')"),
    ("static int @_inner(void) { return 00; }", "@_inner()"),
    ("static int @_one(void) { return 00; }\nint (*@_all[])(void) = {@_one};", "@_all[index]()"),
    ("static __thread int @_own = 00;", "@_own++ * !index"),
    ("int @_set = 1;\n__attribute__((constructor)) void @_start(void) { @_set = 00; }", "@_set"),
]


@dataclass
class Target:
    name: str
    kind: str
    directory: str
    script: str
    # C statements that add to `s`, for its own functions and for those of its users.
    terms: list[str] = field(default_factory=list)
    offers: list[str] = field(default_factory=list)


def call(function: str) -> str:
    return f"{{ int {function}(void); s += {function}(); }}"


def include(header: str) -> str:
    return f'#include "{header}.h"\ns += {header.upper()};'


def define(header: str, value: str = "00") -> str:
    return f"#undef {header.upper()}\n#define {header.upper()} {value}\n"


class Generator:
    def __init__(self, rng: Random) -> None:
        self.plan, self.rng = Plan(rng), rng
        self.root = self.plan.pick("${PROJECT_SOURCE_DIR}", "${CMAKE_SOURCE_DIR}", "${TOP}")
        self.headers: list[str] = []
        self.libraries: list[Target] = []
        self.shared_data: list[str] = []

    def generate(self) -> Plan:
        plan, root = self.plan, self.root
        flags = [
            f"add_compile_options({level} {sections})"
            for level in ["-O0", "-O2"]
            for sections in ["", "-ffunction-sections -fdata-sections"]
        ]
        plan.append(".gitignore", "/build/")
        plan.append(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.21)",
            "project(random C)",
            "enable_testing()",
            "set(TOP ${CMAKE_CURRENT_SOURCE_DIR})",
            "set(CMAKE_POSITION_INDEPENDENT_CODE ON)",
            plan.choice("#", flags),
            plan.pick("", "", "add_link_options(-Wl,--gc-sections)"),
            f"include_directories({root}/front {root}/include {root}/back)",
            "add_library(support STATIC EXCLUDE_FROM_ALL support/support.c)",
        )
        plan.files["support/support.c"] = SUPPORT
        for _ in range(3):
            self.add_header()
        for _ in range(self.rng.randint(2, 3)):
            self.add_library()
        script = self.script_of("tests")
        for _ in range(self.rng.randint(3, 4)):
            self.add_test(Target(plan.name("test"), "PROGRAM", "tests", script))
        return plan

    def script_of(self, directory: str) -> str:
        """The script that is to describe the targets of `directory`."""
        script, line = self.rng.choice(
            [
                ("CMakeLists.txt", ""),
                (f"{directory}/CMakeLists.txt", f"add_subdirectory({directory})"),
                (f"cmake/{directory}.cmake", f"include(cmake/{directory}.cmake)"),
            ]
        )
        self.plan.append("CMakeLists.txt", line)
        return script

    def add_header(self) -> None:
        plan, name = self.plan, self.plan.name("h")
        text = plan.pick("#pragma once\n", "") + define(name)
        if self.headers:
            other = self.rng.choice(self.headers)
            nested = f'#include "{other}.h"\n' + define(name, f"(00 + {other.upper()})")
            text += plan.choice("//", ["", nested]) + "\n"
        if plan.chance(0.15):
            plan.links[f"include/{name}.h"] = f"../real/{name}.h"
        plan.files[f"{'real' if f'include/{name}.h' in plan.links else 'include'}/{name}.h"] = text
        if plan.chance(0.6):
            plan.files[f"back/{name}.h"] = define(name, plan.pick("00", "1", "1"))
        plan.additions[f"{plan.pick('front', 'tests')}/{name}.h"] = define(name)
        self.headers.append(name)

    def function(self, name: str, terms: list[str]) -> str:
        before, zero = (text.replace("@", name) for text in self.rng.choice(OWN_ZEROS))
        body = "\n".join(terms)
        start = f"volatile int index = 0;\nint s = {zero};"
        return f"{before}\nint {name}(void) {{\n{start}\n{body}\nreturn s;\n}}\n"

    def optional_terms(self, linked: list[Target]) -> list[str]:
        offers = [offer for library in linked for offer in library.offers]
        terms = [include(self.rng.choice(self.headers)), *self.rng.sample(offers, len(offers))[:2]]
        return [self.plan.choice("//", [term, term, ""]) for term in terms]

    def link(self, target: Target, most: int) -> list[Target]:
        # The objects of an object library reach only those that link it themselves.
        fit = [each for each in self.libraries if target.kind != "OBJECT" or each.kind != "OBJECT"]
        linked = self.rng.sample(fit, min(most, len(fit)))
        for library in linked:
            self.say(target, f"target_link_libraries(@ PUBLIC {library.name})")
        return linked

    def say(self, target: Target, *lines: str) -> None:
        """Adds lines to the target's script. `@ ` stands for its name."""
        self.plan.append(target.script, *(line.replace("@ ", f"{target.name} ") for line in lines))

    def add_library(self) -> None:
        plan, name = self.plan, self.plan.name("lib")
        kind = plan.pick("STATIC", "STATIC", "SHARED", "SHARED", "OBJECT", "INTERFACE")
        target = Target(name, kind, name, self.script_of(name))
        if kind == "INTERFACE":
            plan.files[f"{name}/{name}.h"] = define(name, f"(00 + {name}_SETTING)")
            self.say(
                target,
                "add_library(@ INTERFACE)",
                f"target_include_directories(@ INTERFACE {self.root}/{name})",
                f"target_compile_definitions(@ INTERFACE {name}_SETTING=00)",
            )
            target.offers.append(include(name))
        else:
            self.say(target, f"add_library(@ {kind} {self.root}/{name}/{name}.c)")
            if kind == "SHARED" and plan.chance(0.3):
                self.say(target, "set_target_properties(@ PROPERTIES VERSION 1.2 SOVERSION 1)")
            linked = self.link(target, self.rng.randint(0, 1))
            self.add_compiled_inputs(target, self.rng.randint(1, 2))
            first, second = plan.name("f"), plan.name("f")
            plan.append(f"{name}/{name}.c", self.function(first, target.terms))
            plan.append(f"{name}/{name}.c", self.function(second, self.optional_terms(linked)))
            target.offers += [call(first), call(second)]
        self.libraries.append(target)

    def add_test(self, target: Target) -> None:
        plan, source = self.plan, f"tests/{target.name}.c"
        optional = plan.pick("", "", "", "", "EXCLUDE_FROM_ALL")
        self.say(target, f"add_executable(@ {optional} {self.root}/{source})")
        linked = self.link(target, self.rng.randint(1, 2))
        self.add_compiled_inputs(target, self.rng.randint(0, 1))
        command, properties = target.name, ""
        if plan.chance(0.7):
            self.say(target, "target_link_libraries(@ PRIVATE support)")
            arguments, properties = self.add_run_time_input(target)
            command += f" {arguments}"
        if plan.chance(0.2):
            script = f"tests/{target.name}.sh"
            plan.files[script] = '#!/bin/sh\n"$@" && exit 00\n'
            wrapper = plan.pick(f"{self.root}/{script}", "env", "${CMAKE_COMMAND} -E env")
            command = command.replace(target.name, f"{wrapper} $<TARGET_FILE:{target.name}>", 1)
        self.say(target, f"add_test(NAME @ COMMAND {command})")
        if properties:
            self.say(target, f"set_tests_properties(@ PROPERTIES {properties})")
        if plan.chance(0.2):
            broken = f"set_tests_properties({target.name} PROPERTIES WILL_FAIL ON)"
            self.say(target, plan.choice("#", [""], [broken]))
        plan.append(
            source,
            "int sum(const char *);\nchar *getenv(const char *), **arguments;",
            self.function("check", target.terms + self.optional_terms(linked)),
            "int main(int count, char **words) { arguments = words; return check() != 0; }",
        )

    # What a target's code can be made of. Each returns a term.

    def add_compiled_inputs(self, target: Target, count: int) -> None:
        kinds: list[Callable[[Target, str], str]] = [
            self.generated_source,
            self.generated_header,
            self.configured_header,
            self.configured_definition,
            self.globbed_sources,
            self.globbed_sources,
            self.probed_header,
            self.embedded_file,
            self.header_from_flags,
            self.listed_header,
            self.included_source,
        ]
        for kind in self.rng.sample(kinds, count):
            target.terms.append(kind(target, self.plan.name("in")))

    def datum(self, path: str) -> str:
        self.plan.files[path] = "00\n"
        return f"{self.root}/{path}"

    def generate_file(self, target: Target, name: str, output: str, form: str) -> None:
        """Has the build write `output`, which is `form` with a number for its `%s`."""
        plan, data = self.plan, self.datum(f"tables/{name}.txt")
        tool, more = f"{self.root}/tools/{name}.sh", ""
        script = f"#!/bin/sh\nread n <$1 || exit\nprintf '{form}' \"$n + 00\" >$2\n"
        if plan.chance(0.3):
            script += 'echo "$2: $1" >$2.d\n'
            script = script.replace("$1", f"${{0%/*}}/../tables/{name}.txt")
            data, more = "-", f"DEPFILE {output}.d"
        if not more and plan.chance(0.4):
            tool = plan.name("tool")
            plan.files[f"tools/{tool}.c"] = (
                "int sum(const char *), creat(const char *, int), dprintf(int, const char *, ...);\n"
                "int main(int count, char **words) {\n"
                f'  dprintf(creat(words[2], 0644), "{form}", sum(words[1]) + 00 ? "1" : "0");\n}}\n'
            )
            self.say(target, f"add_executable({tool} {self.root}/tools/{tool}.c)")
            self.say(target, f"target_link_libraries({tool} support)")
        else:
            plan.files[f"tools/{name}.sh"] = script
        declared = " ".join(each for each in [tool, data] if each != "-" and plan.chance(0.7))
        command = f"COMMAND {tool} {data} {output} DEPENDS {declared} {more}"
        self.say(target, f"add_custom_command(OUTPUT {output} {command})")

    def generated_source(self, target: Target, name: str) -> str:
        self.generate_file(target, name, f"{HERE}/{name}.c", f"int {name}(void) {{ return %s; }}")
        self.say(target, f"target_sources(@ PRIVATE {HERE}/{name}.c)")
        return call(name)

    def generated_header(self, target: Target, name: str) -> str:
        self.generate_file(target, name, f"{HERE}/{name}.h", f"#define {name.upper()} (%s)")
        self.say(target, f"target_include_directories(@ PRIVATE {HERE})")
        if self.plan.chance(0.5):
            self.say(target, f"target_sources(@ PRIVATE {HERE}/{name}.h)")
        else:
            self.say(target, f"add_custom_target({name} DEPENDS {HERE}/{name}.h)")
            self.say(target, f"add_dependencies(@ {name})")
        return include(name)

    def set_variable(self, target: Target, name: str) -> None:
        """Has CMake set the variable `name` to a zero."""
        plan, path = self.plan, f"settings/{name}.txt"
        way = plan.pick("set", "read", "process", "exists", "absent")
        if way == "set":
            self.say(target, f"set({name} 00)")
        elif way == "read":
            self.say(target, f"file(STRINGS {self.datum(path)} {name} LIMIT_COUNT 1)")
        elif way == "process":
            command = f"COMMAND head -c2 {self.datum(path)}"
            self.say(target, f"execute_process({command} OUTPUT_VARIABLE {name})")
        else:
            # The file may lie where the build accounts for it in another way.
            path = plan.pick(path, f"include/{name}_mark.h", f"cases/{name}.txt")
            (plan.files if way == "exists" else plan.additions)[path] = "00\n"
            test = f"{'' if way == 'exists' else 'NOT '}EXISTS {self.root}/{path}"
            self.say(target, f"set({name} 1)", f"if({test})", f"set({name} 0)", "endif()")

    def configured_header(self, target: Target, name: str) -> str:
        self.set_variable(target, name)
        self.plan.files[f"settings/{name}.h.in"] = define(name, f"(00 + @{name}@)")
        self.say(
            target,
            f"configure_file({self.root}/settings/{name}.h.in {name}.h)",
            f"target_include_directories(@ PRIVATE {HERE})",
        )
        return include(name)

    def configured_definition(self, target: Target, name: str) -> str:
        self.set_variable(target, name)
        self.say(target, f"target_compile_definitions(@ PRIVATE {name.upper()}=${{{name}}})")
        return f"s += {name.upper()};"

    def glob(self, target: Target, name: str, pattern: str) -> str:
        mode = self.plan.pick("GLOB", "GLOB_RECURSE")
        watched = self.plan.pick("", "CONFIGURE_DEPENDS")
        self.say(target, f"file({mode} {name} {watched} {self.root}/{pattern})")
        return f"${{{name}}}"

    def globbed_sources(self, target: Target, name: str) -> str:
        """One source overrides a weak function, or would if it were there."""
        plan, directory = self.plan, f"{target.directory}/{name}"
        strong = f"int {name}(void) {{ return 00; }}\n"
        is_overridden = target.kind != "STATIC" and plan.chance(0.6)
        (plan.files if is_overridden else plan.additions)[f"{directory}/a_{name}.c"] = strong
        weak = f"__attribute__((weak)) {strong.replace('00', '1') if is_overridden else strong}"
        plan.files[f"{directory}/b_{name}.c"] = weak
        sources = self.glob(target, name, f"{directory}/*.c")
        self.say(
            target,
            f"target_sources(@ PRIVATE {sources})",
            f"set_property(SOURCE {sources} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)",
        )
        if plan.chance(0.3):
            self.shared_data.append(f"{self.root}/{directory}")
        return call(name)

    def probed_header(self, target: Target, name: str) -> str:
        is_there = self.plan.chance(0.5)
        (self.plan.files if is_there else self.plan.additions)[f"include/{name}.h"] = define(name)
        return f'#if __has_include("{name}.h")\n{include(name)}\n#else\ns += {is_there:d};\n#endif'

    def embedded_file(self, target: Target, name: str) -> str:
        self.datum(f"blobs/{name}.bin")
        self.say(target, f"target_compile_options(@ PRIVATE -Wa,-I{self.root}/blobs)")
        self.plan.append(
            f"{target.directory}/{target.name}.c",
            f'__asm__(".pushsection .rodata\\n{name}: .incbin \\"{name}.bin\\"\\n.popsection");',
            f'extern const char {name}[] __attribute__((visibility("hidden")));',
        )
        return f"s += {name}[0] != '0';"

    def header_from_flags(self, target: Target, name: str) -> str:
        self.plan.files[f"{name}/{name}.h"] = define(name)
        header = f"{self.root}/{name}/{name}.h"
        if self.plan.chance(0.3):
            self.say(target, f"target_include_directories(@ SYSTEM PRIVATE {self.root}/{name})")
            return include(name)
        forced = f'target_compile_options(@ PRIVATE "SHELL:-include {header}")'
        self.say(target, self.plan.pick(forced, f"target_precompile_headers(@ PRIVATE {header})"))
        return f"s += {name.upper()};"

    def listed_header(self, target: Target, name: str) -> str:
        """The target lists headers, and a private one may hide a public one."""
        self.plan.files[f"{target.directory}/{name}.h"] = define(name)
        self.plan.files[f"back/{name}.h"] = define(name, "1")
        pattern = f"{self.plan.pick(target.directory, 'include')}/*.h"
        self.say(target, f"target_sources(@ PRIVATE {self.glob(target, name, pattern)})")
        return include(name)

    def included_source(self, target: Target, name: str) -> str:
        self.plan.files[f"{target.directory}/{name}.inc"] = "s += 00;\n"
        self.say(target, "set_target_properties(@ PROPERTIES UNITY_BUILD ON)")
        return f'#include "{name}.inc"'

    # What a test reads when it runs.

    def add_run_time_input(self, target: Target) -> tuple[str, str]:
        """Returns the test's arguments and properties."""
        plan, name = self.plan, self.plan.name("data")
        kinds: list[Callable[[Target, str], str]] = [
            self.source_file,
            self.source_directory,
            self.case_directory,
            self.copied_file,
            self.built_file,
            self.plug_in,
            self.fixture_file,
        ]
        kind = self.rng.choice(kinds)
        path = kind(target, name)
        arguments = ""
        properties = f"FIXTURES_REQUIRED {name} " if kind == self.fixture_file else ""
        # A path that is only in the code is safe as long as nothing else explains the file.
        ways = ["argument", "option", "environment", "definition"]
        way = plan.pick(*ways, *["code", "code"] * (name in path))
        if way == "argument":
            arguments, text = path, "arguments[1]"
        elif way == "option":
            arguments, text = f"--in={path}", "arguments[1] + 5"
        elif way == "environment":
            properties, text = f"{properties}ENVIRONMENT INPUT={path}", 'getenv("INPUT")'
        elif way == "definition":
            self.say(target, f'target_compile_definitions(@ PRIVATE INPUT="{path}")')
            text = "INPUT"
        else:
            directory, _, file = path.rpartition("/")
            properties, text = f"{properties}WORKING_DIRECTORY {directory}", f'"./{file}"'
        target.terms.append(f"s += sum({text});")
        if self.shared_data:
            # The test does not read these, but naming them accounts for them.
            arguments += f" {self.shared_data.pop()}"
        return arguments, properties

    def source_file(self, target: Target, name: str) -> str:
        if self.plan.chance(0.3):
            self.plan.links[f"data/{name}.txt"] = f"../real/{name}.txt"
            return self.datum(f"real/{name}.txt").replace("/real/", "/data/")
        return self.datum(f"data/{self.plan.pick(name, 'common')}.txt")

    def source_directory(self, target: Target, name: str) -> str:
        self.datum(f"{name}/one.txt")
        self.plan.additions[f"{name}/two.txt"] = "00\n"
        if self.plan.chance(0.3):
            self.datum(f"real/{name}.txt")
            self.plan.links[f"{name}/link.txt"] = f"../real/{name}.txt"
        return f"{self.root}/{name}"

    def case_directory(self, target: Target, name: str) -> str:
        """Each file of the directory is also a test of its own."""
        self.datum("cases/one.txt")
        self.plan.additions["cases/two.txt"] = "00\n"
        self.say(
            target,
            f"foreach(case {self.glob(target, name, 'cases/*.txt')})",
            "get_filename_component(stem ${case} NAME_WE)",
            f"add_test(NAME {name}_${{stem}} COMMAND ${{CMAKE_COMMAND}} -E compare_files",
            f"  ${{case}} {self.datum(f'data/{name}.expected')})",
            "endforeach()",
        )
        return f"{self.root}/cases"

    def copied_file(self, target: Target, name: str) -> str:
        source, copy = self.datum(f"data/{name}.txt"), f"{HERE}/{name}.txt"
        line = self.plan.pick(
            f"configure_file({source} {copy} COPYONLY)",
            f"file(COPY {source} DESTINATION {HERE})",
            f"file(GENERATE OUTPUT {copy} INPUT {source})",
            f"file(CREATE_LINK {source} {copy} SYMBOLIC)",
            f"add_custom_command(TARGET @ POST_BUILD COMMAND {COPY} {source} {copy})",
            f"add_custom_target({name} ALL COMMAND {COPY} {source} {copy})",
        )
        self.say(target, line)
        return copy

    def built_file(self, target: Target, name: str) -> str:
        output = f"{HERE}/{name}.txt"
        self.generate_file(target, name, output, "%s")
        self.say(target, f"add_custom_target({name} ALL DEPENDS {output})")
        return output

    def plug_in(self, target: Target, name: str) -> str:
        self.plan.files[f"plugins/{name}.c"] = self.function("entry", self.optional_terms([]))
        self.say(target, f"add_library({name} MODULE {self.root}/plugins/{name}.c)")
        if self.plan.chance(0.5):
            self.say(target, f"add_dependencies(@ {name})")
        return f"{HERE}/lib{name}.so"

    def fixture_file(self, target: Target, name: str) -> str:
        source, copy = self.datum(f"data/{name}.txt"), f"{HERE}/{name}.txt"
        self.say(
            target,
            f"add_test(NAME {name}_setup COMMAND {COPY} {source} {copy})",
            f"add_test(NAME {name}_cleanup COMMAND ${{CMAKE_COMMAND}} -E rm {copy})",
            f"set_tests_properties({name}_setup PROPERTIES FIXTURES_SETUP {name})",
            f"set_tests_properties({name}_cleanup PROPERTIES FIXTURES_CLEANUP {name})",
        )
        return copy

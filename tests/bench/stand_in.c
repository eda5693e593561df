/* Stands in for the compiler of the generated tree, which would otherwise take an hour to build.
 *
 * As a compiler launcher it gets the real command. It writes an empty object and the depfile that
 * GCC would write, given that every source names all its headers, from the first -I directory. */

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    const char *object = "", *target = "", *depfile = "", *headers = NULL, *source = argv[argc - 1];
    for (int at = 1; at + 1 < argc; at++) {
        if (!strcmp(argv[at], "-o")) object = argv[at + 1];
        if (!strcmp(argv[at], "-MT")) target = argv[at + 1];
        if (!strcmp(argv[at], "-MF")) depfile = argv[at + 1];
        if (!strncmp(argv[at], "-I", 2) && !headers) headers = argv[at] + 2;
    }
    FILE *in = fopen(source, "r"), *record = fopen(depfile, "w"), *out = fopen(object, "w");
    if (!in || !record || !out || !headers) return 1;

    char line[256], name[256];
    fprintf(record, "%s: \\\n %s", target, source);
    while (fgets(line, sizeof line, in)) {
        if (sscanf(line, "#include \"%255[^\"]", name) == 1) {
            fprintf(record, " \\\n %s/%s", headers, name);
        }
    }
    fputs("\n", record);
    return fclose(record) || fclose(out);
}

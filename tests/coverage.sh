#!/usr/bin/env bash
# Reports the line coverage that a run of the tests has left in $BUILD. `make coverage` calls it.
set -euo pipefail

report=$BUILD/report
rm -rf "$report"
mkdir -p "$report"

# The notes of a source that was since moved or deleted would stop gcov.
find "$BUILD/obj/libappshard" -name '*.gcno' | while read -r notes; do
    source=${notes#"$BUILD/obj/"}
    [[ -e ${source%.gcno}.c ]] || rm -f "${notes%.gcno}".*
done

gcovr --root . --filter libappshard/ --object-directory . "$BUILD/obj/libappshard" \
    --txt "$report/files.txt" --csv "$report/files.csv" --html-details "$report/index.html"

# The columns of the CSV are a file, its lines, and those of them that ran.
awk -F , '
    function show(name, ran, all) {
        printf "%-28s %5.1f%%  %5d of %5d lines\n", name, 100 * ran / all, ran, all
    }
    NR > 1 && $2 > 0 {
        folder = $1
        sub("/[^/]*$", "", folder)
        if (!(folder in lines)) folders[++count] = folder
        lines[folder] += $2; covered[folder] += $3
        total_lines += $2; total_covered += $3
    }
    END {
        if (total_covered == 0) {
            print "No test ran a line of the library." >"/dev/stderr"
            exit 1
        }
        for (i = 1; i <= count; i++) show(folders[i], covered[folders[i]], lines[folders[i]])
        show("total", total_covered, total_lines)
    }' "$report/files.csv"
echo "Each file is in $report/files.txt, and each line in $report/index.html."

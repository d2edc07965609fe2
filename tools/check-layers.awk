# The rules of check-layers.sh:
#   - Every folder is one of `layers`, and uses only itself and the layers before it.
#   - analysis does no I/O, so it uses nothing above plan.
#   - preload is a library of its own. It uses only base and what libappshard exports to it.
#   - Every folder may include the public header.
#   - No module uses itself by way of others.
#
# The input has one fact to a line:
#   file FILE
#   includes FILE HEADER OPENING_QUOTE_OR_BRACKET
#   defines FILE SYMBOL
#   needs FILE SYMBOL

function offence(text) {
    print "check-layers: " text
    failed = 1
}

function folder_of(file) {
    return sub("/[^/]*$", "", file) ? file : "."
}

function module_of(file) {
    sub(/\.[ch]$/, "", file)
    return file
}

# Whether a file in the folder `user` may use `name`, which is a header or a symbol in `owner`.
function may_use(user, owner, name) {
    if (owner == user || owner == "include") return 1
    if (user == "preload") return owner == "base" || name == "api/preload_support.h" || name ~ /^appshard_/
    if (!(owner in rank)) return 0
    if (user == "analysis") return rank[owner] <= rank["plan"]
    return (user in rank) && rank[owner] < rank[user]
}

# Checks that `file` may use `name` of `owner_file`, and adds the use to the graph of modules.
function add_use(file, owner_file, name, description,    from, to) {
    if (!may_use(folder_of(file), folder_of(owner_file), name)) {
        offence(folder_of(file) " may not use " folder_of(owner_file) ": " description)
    }
    from = module_of(file)
    to = module_of(owner_file)
    if (from != to && !((from, to) in reason)) {
        reason[from, to] = description
        used[from, ++used_count[from]] = to
    }
}

function add_include(file, header, opening) {
    if (header in is_file) {
        add_use(file, header, header, file " includes " header)
    } else if (opening == "\"" && !(("include/" header) in is_file)) {
        offence(file " includes " header ", which is not a path from the library's top folder")
    }
}

# Sets reaches[start, M] for each module M that `module` uses, directly or not.
function find_reachable(start, module,    i, to) {
    for (i = 1; i <= used_count[module]; i++) {
        to = used[module, i]
        if (!((start, to) in reaches)) {
            reaches[start, to] = 1
            find_reachable(start, to)
        }
    }
}

function in_one_cycle(a, b) {
    return ((a, b) in reaches) && ((b, a) in reaches)
}

# Names all the modules that are in a cycle with `start`, and each use among them.
function report_cycle(start,    m, i, member, members, ties) {
    for (m = 1; m <= module_count; m++) {
        member = modules[m]
        if (!in_one_cycle(start, member)) continue
        reported[member] = 1
        members = members " " member
        for (i = 1; i <= used_count[member]; i++) {
            if (in_one_cycle(start, used[member, i])) ties = ties "\n    " reason[member, used[member, i]]
        }
    }
    offence("a cycle among" members ":" ties)
}

BEGIN {
    layer_count = split(layers, layer, " ")
    for (i = 1; i <= layer_count; i++) rank[layer[i]] = i
}

$1 == "file" {
    is_file[$2] = 1
    if (!(module_of($2) in is_module)) modules[++module_count] = module_of($2)
    is_module[module_of($2)] = 1
    folder = folder_of($2)
    if (!(folder in rank) && folder != "include" && folder != "preload") {
        offence($2 " is in the folder " folder ", which is not in LAYERS")
    }
}

# preload defines the driver's names, but a module that calls one of them means the driver's.
$1 == "defines" && $3 !~ /^mongoc_/ { defined_in[$3] = $2 }

# A use can be resolved only after every file has been read.
$1 == "includes" || $1 == "needs" { uses[++use_count] = $0 }

END {
    if (module_count == 0) offence("no source file was found")
    for (i = 1; i <= use_count; i++) {
        $0 = uses[i]
        if ($1 == "includes") {
            add_include($2, $3, $4)
        } else if ($3 in defined_in) {
            add_use($2, defined_in[$3], $3, $2 " needs " $3 " from " defined_in[$3])
        }
    }
    for (i = 1; i <= module_count; i++) find_reachable(modules[i], modules[i])
    for (i = 1; i <= module_count; i++) {
        if (in_one_cycle(modules[i], modules[i]) && !(modules[i] in reported)) report_cycle(modules[i])
    }
    exit failed
}

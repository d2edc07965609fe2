# shellcheck shell=bash
# Bash completion for the appshard command. It reads verbs and options from the command's own help.

_appshard() {
    local word=${COMP_WORDS[COMP_CWORD]} verb='' choices='' arguments=0 config=() i
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) return ;;
        --config) config=(--config "${COMP_WORDS[++i]}") ;;
        --uri) ((++i)) ;;
        -*) ;;
        *) if [[ -z $verb ]]; then verb=${COMP_WORDS[i]}; else ((++arguments)); fi ;;
        esac
    done
    if ((i > COMP_CWORD)); then
        return
    elif [[ $word == -* ]]; then
        choices="--config --uri --json --help $("$1" ${verb:+"$verb"} --help 2>/dev/null | grep -oE '^  --[a-z-]+')"
    elif [[ -z $verb ]]; then
        choices=$("$1" --help | sed -n '/^Looks/,/^COLLECTION/s/^  \([a-z]*\) .*/\1/p')
    elif [[ $arguments -eq 0 && $verb != run ]]; then
        choices=$("$1" "${config[@]}" check 2>/dev/null | sed -n 's/^\[collection \([^] ]*\)\].*/\1/p')
    fi
    # Not through compgen -W, which would expand a section's name.
    local choice
    COMPREPLY=()
    while read -r choice; do
        if [[ -n $choice && $choice == "$word"* ]]; then
            COMPREPLY+=("$choice")
        fi
    done < <(tr ' ' '\n' <<<"$choices" | sort -u)
}

complete -o default -F _appshard appshard

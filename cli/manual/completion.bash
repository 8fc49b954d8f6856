# shellcheck shell=bash
# Completes traintrace and traintrace-mpi. It works with or without the bash-completion package.

# Of a program, a command, or a command joined to an option, this sets: `takes`, the kind of
# argument; `words`, the names that the argument may be; and `options`.
_traintrace_look_up() {
	takes='' words='' options=''
	case $1 in
	# The build puts its tables here. @TABLES@
	*--host-timeout) takes=TIME ;;
	esac
}

_traintrace_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@")
}

_traintrace_offer_paths() {
	compopt -o filenames 2>/dev/null
	_traintrace_offer "$@"
}

_traintrace_offer_argument() {
	_traintrace_offer -W "$words" -- "${1,,}"
	case $takes in
	DIR) _traintrace_offer_paths -d -- "$1" ;;
	FILE | PATH | RESULT | TRACE | OUT) _traintrace_offer_paths -f -- "$1" ;;
	PID) _traintrace_offer -W "$(builtin cd /proc && compgen -G '[0-9]*')" -- "$1" ;;
	TARGET)
		_traintrace_offer -W 'null sim:' -- "$1"
		[[ $1 == /dev/* ]] && _traintrace_offer_paths -f -- "$1"
		[[ $1 == /dev/* ]] || _traintrace_offer_paths -d -- "$1"
		[[ ${COMPREPLY[*]} != sim: ]] || compopt -o nospace +o filenames 2>/dev/null
		;;
	esac
}

# The job that `capture` runs begins at word $1, and has its own completion.
_traintrace_offer_job() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif ((COMP_CWORD == $1)); then
		_traintrace_offer_paths -c -- "$2"
	else
		_traintrace_offer_paths -f -- "$2"
	fi
}

_traintrace() {
	local current=$2 command=${COMP_WORDS[1],,} option at takes words options own
	COMPREPLY=()
	_traintrace_look_up "${1##*/}"
	own=$options
	if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
		[[ $current != -* ]] || words='--help --version'
		((COMP_CWORD > 2)) || _traintrace_offer -W "$words" -- "${current,,}"
		return 0
	fi
	for ((at = 2; at < COMP_CWORD; at++)); do
		if [[ $command == capture && ${COMP_WORDS[at]} == -- ]]; then
			_traintrace_offer_job $((at + 1)) "$current"
			return 0
		fi
	done

	# bash breaks words at = and :, so --cache=cold is three of them.
	option=${COMP_WORDS[COMP_CWORD - 1]}
	[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $option != : && ${COMP_WORDS[COMP_CWORD]} != : ]] || return 0
	_traintrace_look_up "$command$option"
	if [[ -z $takes ]]; then
		[[ ${COMP_WORDS[COMP_CWORD - 1]} != = ]] || return 0
		_traintrace_look_up "$command"
		if [[ $current == -* || -z $takes ]]; then
			_traintrace_offer -W "$options $own" -- "$current"
			return 0
		fi
	fi
	_traintrace_offer_argument "$current"
	return 0
}

complete -F _traintrace traintrace traintrace-mpi

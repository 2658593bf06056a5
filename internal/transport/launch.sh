# shellcheck shell=sh
# Starts a keeper, then becomes the step.
#   $1 the script, $2 the Unix time at which to stop it if Refit is gone (empty:
#   never), $3 the seconds between SIGTERM and SIGKILL
#   fd 3 the control pipe, fds 4 and 5 the read ends of the step's output
#
# The keeper is in the step's process group. It can therefore signal the group
# without naming an ID, and while it lives no other process can get the step's.
# The double fork keeps it from being a child that the step might wait for.
(
	trap '' HUP INT QUIT TERM
	exec >/dev/null 2>&1
	{
		# Refit's last word is "closed" or "open", for the state of the output.
		# Without one, Refit has died.
		read -r word <&3
		[ "$word" = closed ] && exit
		cat <&4 &
		cat <&5 &
		[ "$word" = open ] || [ -z "$2" ] && exit
		while kill -0 $$; do
			if [ "$(date +%s)" -ge "$2" ]; then
				kill -s TERM 0
				sleep "$3"
				kill -s KILL 0
			fi
			sleep 1 || exit
		done
	} &
)
exec sh -c "$1" 3<&- 4<&- 5<&-

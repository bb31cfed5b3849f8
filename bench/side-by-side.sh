#!/usr/bin/env bash
# Measures the mock backend directly, through nginx and through thinkwire.
# docs/benchmark.md describes the scenarios and the variables.
#
# usage: bench/side-by-side.sh [cpu|latency|memory|many|scaling|retention|all]...
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
thinkwire=${THINKWIRE:-$root/bin/thinkwire}
bench=${THINKWIRE_BENCH:-$root/bin/thinkwire-bench}
results=${RESULTS:-$root/bin/results}
nginx=$(PATH=$PATH:/usr/sbin:/usr/local/sbin command -v nginx || true)
read -ra thinkwire_args <<<"${THINKWIRE_ARGS:-}"
read -ra mock_args <<<"${MOCK_ARGS:-}"
read -ra bench_args <<<"${BENCH_ARGS:-}"

scenario_cpu() {
	measure cpu '--pace 20ms --reasoning-tokens 200 --answer-tokens 50' \
		'--concurrency 250 --ramp 1s --warmup 1s --duration 5s'
}

# The prompt opens the block, so that the first token is a word and its time is
# all overhead. Short replies give many first tokens.
scenario_latency() {
	measure latency '--pace 20ms --reasoning-tokens 20 --answer-tokens 10 --prompt-opened' \
		'--concurrency 10 --ramp 600ms --warmup 1s --duration 5s'
}

scenario_memory() { hold_streams memory 5000; }

scenario_many() { hold_streams many 9000; }

# Compare CPU per request from one size to the next. Long replies are paced, or
# their cost would depend on how many events each read happens to find.
scenario_scaling() {
	local size
	for size in 100000 1000000 10000000; do
		measure "prompt-$size" '--pace 0s' \
			"--concurrency 1 --warmup 200ms --requests $((50000000 / size)) --prompt-bytes $size"
	done
	for size in 3200 32000 320000; do
		measure "reply-$size" "--pace 25us --reasoning-tokens $((size * 3 / 4)) --answer-tokens $((size / 4))" \
			"--concurrency 1 --requests $((64000 / size + 1))"
	done
}

# Memory per stream must not follow the size of the prompt or of the reply.
scenario_retention() {
	local size
	for size in 1000 1000000; do
		measure "held-prompt-$size" '--pace 1s --reasoning-tokens 12 --answer-tokens 2' \
			"--concurrency 200 --requests 200 --ramp 12s --prompt-bytes $size"
	done
	for size in 3200 32000; do
		measure "held-reply-$size" "--pace 300us --tokens-per-chunk 100 --reasoning-tokens $size" \
			'--concurrency 100 --requests 100 --ramp 500ms'
	done
}

scenario_all() {
	local name
	for name in cpu latency memory many scaling retention; do
		"scenario_$name"
	done
}

# hold_streams NAME COUNT: replies outlast the ramp, so that all are open at once.
hold_streams() {
	local needed=$((2 * $2 + 500)) limit
	limit=$(ulimit -n)
	if [[ $limit != unlimited ]] && ((limit < needed)); then
		die "$1 needs $needed file descriptors, but the limit is $limit"
	fi
	measure "$1" '--pace 1s --reasoning-tokens 6 --answer-tokens 2' "--concurrency $2 --requests $2 --ramp 7s"
}

# measure NAME MOCK_FLAGS LOAD_FLAGS: every measurement gets new processes, since
# a process keeps the memory of an earlier load.
measure() {
	local name=$1 baseline=direct mock_flags load_flags
	read -ra mock_flags <<<"$2"
	read -ra load_flags <<<"$3"
	printf '\n== %s ==\n' "$name"

	start_mock "${MOCK_PORT:-0}" "${mock_flags[@]}" ${mock_args[@]+"${mock_args[@]}"}
	local upstream=$address
	local targets=("direct=http://$upstream,expect=raw")
	if [[ -n $nginx ]]; then
		start_nginx "$upstream"
		targets+=("nginx=http://$address,pid=$pid,expect=raw")
		baseline=nginx
	fi
	start_thinkwire "$upstream"
	targets+=("thinkwire=http://$address,pid=$pid,expect=${THINKWIRE_EXPECT:-split}")

	"${on_load_cpu[@]}" "$bench" compare "${targets[@]}" ${EXTRA_TARGET:+"$EXTRA_TARGET"} \
		--baseline "$baseline" --rounds "${ROUNDS:-5}" --json "$results/$name.json" --html "$results/$name.html" \
		"${load_flags[@]}" ${bench_args[@]+"${bench_args[@]}"} || status=$?
	stop_servers
}

# Each start_ function returns once its server answers, and sets pid and address.

start_mock() {
	launch mock "${on_load_cpu[@]}" "$bench" mock --listen "127.0.0.1:$1" "${@:2}"
	await mock grep -q 'listening on' "$work/mock.log"
	address=$(sed -n 's|.*listening on http://||p' "$work/mock.log")
}

start_nginx() {
	pick_address
	cat >"$work/nginx.conf" <<-EOF
		daemon off;
		pid nginx.pid;
		error_log stderr;
		worker_processes 1;
		events { worker_connections 32768; }
		http {
		  access_log off;
		  client_body_temp_path temp;
		  proxy_temp_path temp;
		  fastcgi_temp_path temp;
		  scgi_temp_path temp;
		  uwsgi_temp_path temp;
		  client_max_body_size 0;
		  keepalive_requests 1000000;
		  upstream mock {
		    server $1;
		    keepalive 256;
		    keepalive_requests 1000000;
		  }
		  server {
		    listen $address backlog=4096;
		    location / {
		      proxy_pass http://mock;
		      proxy_http_version 1.1;
		      proxy_set_header Connection "";
		      proxy_buffering off;
		      proxy_request_buffering off;
		      proxy_read_timeout 1h;
		    }
		  }
		}
	EOF
	launch nginx "${on_proxy_cpu[@]}" "$nginx" -p "$work" -c "$work/nginx.conf" -e stderr
	await nginx answers
}

start_thinkwire() {
	pick_address
	launch thinkwire "${on_proxy_cpu[@]}" env GOMAXPROCS=1 "$thinkwire" \
		--upstream "http://$1" --listen "$address" ${thinkwire_args[@]+"${thinkwire_args[@]}"}
	await thinkwire answers
}

# A shell cannot ask for a free port, but a short-lived mock can.
pick_address() {
	start_mock 0
	kill "$pid"
	wait "$pid" || true
	unset "servers[$pid]"
}

answers() {
	"$bench" run --url "http://$address" --requests 1 --max-tokens 1 --expect complete --timeout 5s >/dev/null 2>&1
}

# launch NAME COMMAND...
launch() {
	rm -f "$work/$1.log"
	touch "$work/$1.log"
	"${@:2}" >>"$work/$1.log" 2>&1 &
	pid=$!
	servers[pid]=$1
}

# await NAME CONDITION...
await() {
	local deadline=$((SECONDS + 20))
	until "${@:2}"; do
		if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
			cat "$work/$1.log" >&2
			die "$1 did not start"
		fi
		sleep 0.05
	done
}

stop_servers() {
	local server
	for server in "${!servers[@]}"; do
		kill "$server" 2>/dev/null || true
		wait "$server" 2>/dev/null || true
	done
	servers=()
}

notice() { printf 'notice: %s\n' "$1" >&2; }

die() {
	printf '%s: %s\n' "${0##*/}" "$1" >&2
	exit 1
}

(($#)) || set -- cpu latency
for name; do
	declare -F "scenario_$name" >/dev/null ||
		die "unknown scenario '$name'; the scenarios are cpu, latency, memory, many, scaling, retention and all"
done
for program in "$thinkwire" "$bench"; do
	[[ -x $program ]] || die "$program is missing; make bench builds it"
done
[[ -n $nginx ]] || notice 'nginx is not installed, so it is left out'

on_proxy_cpu=(taskset -c "${PROXY_CPU:-0}")
on_load_cpu=(taskset -c "${LOAD_CPU:-1}")
if ! { "${on_proxy_cpu[@]}" true && "${on_load_cpu[@]}" true; } 2>/dev/null; then
	notice 'taskset cannot give the proxies a CPU of their own, so the figures will scatter more'
	on_proxy_cpu=(env)
	on_load_cpu=(env)
fi
ulimit -n "$(ulimit -Hn)" 2>/dev/null || true

status=0
servers=() # names, by process id
work=$(mktemp -d)
trap 'stop_servers; rm -rf "$work"' EXIT
trap 'exit 130' INT # runs once the load has reported its results so far
mkdir -p "$results"
for name; do
	"scenario_$name"
done
printf '\nThe reports are in %s\n' "$results"
exit "$status"

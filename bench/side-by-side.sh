#!/usr/bin/env bash
# Measures the mock backend directly, and through nginx, two routers and thinkwire.
# docs/benchmark.md describes the scenarios and the variables.
#
# usage: bench/side-by-side.sh [SCENARIO]...
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
thinkwire=${THINKWIRE:-$root/bin/thinkwire}
bench=${THINKWIRE_BENCH:-$root/bin/thinkwire-bench}
results=${RESULTS:-$root/bin/results}
nginx=$(PATH=$PATH:/usr/sbin:/usr/local/sbin command -v nginx || true)
routers=${THINKWIRE_INTEROP_CACHE:-$HOME/.cache/thinkwire-interop}/routers/bin
read -ra thinkwire_args <<<"${THINKWIRE_ARGS:-}"
read -ra mock_args <<<"${MOCK_ARGS:-}"
read -ra bench_args <<<"${BENCH_ARGS:-}"

table=(agent first-token lockstep cpu apis calls latency agent-memory cores)
others=(memory many scaling retention)

# An agent's reply is 100 tokens, of which 50 are reasoning and 46 are a call.
agent_reply='--reasoning-tokens 50 --answer-tokens 26'
agent_request='--turns 10 --prompt-bytes 400000'

scenario_agent() {
	measure agent cpu_per_request "--lockstep --pace 20ms $agent_reply" \
		"$agent_request --concurrency 32 --ramp 2s --requests 64" nginx vllm-router smg thinkwire
}

scenario_first-token() {
	measure first-token first_token_p50 "--pace 0s $agent_reply" \
		"$agent_request --concurrency 1 --warmup 200ms --duration 1s" direct nginx vllm-router smg thinkwire
}

scenario_lockstep() { short_prompts lockstep --lockstep; }

scenario_cpu() { short_prompts cpu ''; }

# The ramp is no multiple of the streams' number, or their phases would fall on a few values.
short_prompts() {
	measure "$1" cpu_per_event "$2 --pace 20ms --reasoning-tokens 200 --answer-tokens 50" \
		'--concurrency 250 --ramp 1020ms --requests 250' nginx vllm-router smg thinkwire
}

scenario_apis() {
	measure apis cpu_per_request "--lockstep --pace 20ms $agent_reply" \
		"$agent_request --concurrency 32 --ramp 2s --requests 64" chat responses messages
}

# Nearly all of a reply is plain answer, or else one call that the proxy has to parse.
scenario_calls() {
	measure calls cpu_per_event '--no-tool-parser --lockstep --pace 2ms --reasoning-tokens 4 --answer-tokens 1500' \
		'--concurrency 30 --requests 30' text call
}

# The prompt opens the block, so that the first token is a word and its time is
# all overhead. Short replies give many first tokens.
scenario_latency() {
	measure latency token_delay_p50 '--pace 20ms --reasoning-tokens 20 --answer-tokens 10 --prompt-opened' \
		'--concurrency 10 --ramp 600ms --duration 2s' direct nginx thinkwire
}

# Streams open as fast as the proxy takes them. Requests in a queue would count with their bodies.
scenario_agent-memory() {
	hold_streams agent-memory 3000 '--gather 3000 --pace 20ms --reasoning-tokens 4 --answer-tokens 1' \
		"$agent_request --backlog 2 --timeout 5m" thinkwire
}

scenario_cores() {
	((cpus >= 4)) || notice 'with under four CPUs the load takes from the two-core proxy, so only CPU per event tells how it scales'
	measure cores tokens_per_second,cpu_per_event '--pace 0s --reasoning-tokens 200 --answer-tokens 50' \
		'--concurrency 64 --warmup 300ms --duration 1500ms --no-timestamps' one-core two-cores
}

slow_reply='--pace 1s --reasoning-tokens 6 --answer-tokens 2'

scenario_memory() { hold_streams memory 5000 "$slow_reply" '--ramp 7s' direct nginx thinkwire; }

scenario_many() { hold_streams many 9000 "$slow_reply" '--ramp 7s' direct nginx thinkwire; }

# Compare CPU per request from one size to the next. Long replies are paced, or
# their cost would depend on how many events each read happens to find.
scenario_scaling() {
	local size
	for size in 100000 1000000 10000000; do
		measure "prompt-$size" cpu_per_request '--pace 0s' \
			"--concurrency 1 --warmup 200ms --requests $((50000000 / size)) --prompt-bytes $size" direct nginx thinkwire
	done
	for size in 3200 32000 320000; do
		measure "reply-$size" cpu_per_request "--pace 25us --reasoning-tokens $((size * 3 / 4)) --answer-tokens $((size / 4))" \
			"--concurrency 1 --requests $((64000 / size + 1))" direct nginx thinkwire
	done
}

# Memory per stream must not follow the size of the prompt or of the reply.
scenario_retention() {
	local size
	for size in 1000 1000000; do
		measure "held-prompt-$size" memory_per_stream '--pace 1s --reasoning-tokens 12 --answer-tokens 2' \
			"--concurrency 200 --requests 200 --ramp 12s --prompt-bytes $size" direct nginx thinkwire
	done
	for size in 3200 32000; do
		measure "held-reply-$size" memory_per_stream "--pace 300us --tokens-per-chunk 100 --reasoning-tokens $size" \
			'--concurrency 100 --requests 100 --ramp 500ms' direct nginx thinkwire
	done
}

scenario_table() { run_scenarios "${table[@]}"; }

scenario_all() { run_scenarios "${table[@]}" "${others[@]}"; }

run_scenarios() {
	local name
	for name; do
		"scenario_$name"
	done
}

# hold_streams NAME COUNT MOCK_FLAGS LOAD_FLAGS TARGET...: replies must outlast the ramp, so that all are open at once.
hold_streams() {
	local needed=$((2 * $2 + 1100)) limit
	limit=$(ulimit -n)
	if [[ $limit != unlimited ]] && ((limit < needed)); then
		die "$1 needs $needed file descriptors, but the limit is $limit"
	fi
	measure "$1" memory_per_stream "$3" "--concurrency $2 --requests $2 $4" "${@:5}"
}

# measure NAME HEADLINE MOCK_FLAGS LOAD_FLAGS TARGET...: the headline names the measures for the summary.
# Every measurement gets new processes, since a process keeps the memory of an earlier load.
measure() {
	local name=$1 headline=$2 mock_flags load_flags target targets=() baseline=''
	read -ra mock_flags <<<"$3"
	read -ra load_flags <<<"$4"
	printf '\n== %s ==\n' "$name"

	start_mock "${MOCK_PORT:-0}" "${mock_flags[@]}" ${mock_args[@]+"${mock_args[@]}"}
	local upstream=$address
	for target in "${@:5}"; do
		[[ " $left_out " != *" $target "* ]] || continue
		start_target "$target" "$upstream"
		targets+=("$target=http://$address,$options")
		[[ $target != nginx ]] || baseline=nginx
	done

	rm -f "$results/$name.json"
	"${on_load_cpu[@]}" "$bench" compare "${targets[@]}" ${EXTRA_TARGET:+"$EXTRA_TARGET"} \
		--baseline "$baseline" --rounds "${ROUNDS:-5}" --json "$results/$name.json" --html "$results/$name.html" \
		"${load_flags[@]}" ${bench_args[@]+"${bench_args[@]}"} || status=$?
	stop_servers
	{
		printf '\n== %s ==\n' "$name"
		"$bench" report "$results/$name.json" --measures "$headline" | grep -v -e '^$' -e ' requests/s, ' || status=$?
	} >>"$work/summary"
}

# start_target NAME UPSTREAM also sets the options of that target.
start_target() {
	case $1 in
	direct) address=$2 options=expect=raw ;;
	nginx) start_nginx "$2" ;;
	vllm-router | smg) start_router "$1" "$2" ;;
	thinkwire | text | one-core) start_thinkwire "$2" ;;
	chat | responses | messages) start_thinkwire "$2" ",api=$1" ;;
	call) start_thinkwire "$2" ,turns=1 ;;
	two-cores) start_thinkwire "$2" '' 2 ;;
	esac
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
	options=pid=$pid,expect=raw
}

start_router() {
	pick_address
	launch "$1" "${on_proxy_cpu[@]}" "$root/interop/servers/$1" "${address##*:}" "http://$2"
	await "$1" answers
	options=pid=$pid,expect=raw
}

# start_thinkwire UPSTREAM [OPTIONS] [CORES]
start_thinkwire() {
	local cores=${3:-1} on_cpus=("${on_proxy_cpu[@]}")
	((cores == 1)) || on_cpus=("${on_two_cpus[@]}")
	pick_address
	launch thinkwire "${on_cpus[@]}" env GOMAXPROCS="$cores" "$thinkwire" \
		--upstream "http://$1" --listen "$address" ${thinkwire_args[@]+"${thinkwire_args[@]}"}
	await thinkwire answers
	options=pid=$pid,expect=${THINKWIRE_EXPECT:-split}${2-}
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
	local deadline=$((SECONDS + 60))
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

(($#)) || set -- table
for name; do
	declare -F "scenario_$name" >/dev/null ||
		die "unknown scenario '$name'; the scenarios are ${table[*]} ${others[*]}, table and all"
done
for program in "$thinkwire" "$bench"; do
	[[ -x $program ]] || die "$program is missing; make bench builds it"
done
left_out=${WITHOUT:-}
if [[ -z $nginx ]]; then
	notice 'nginx is not installed, so it is left out'
	left_out+=' nginx'
fi
for router in vllm-router smg; do
	if [[ ! -x $routers/$router ]]; then
		notice "$router is not installed, so it is left out; interop/servers/$router install gets it"
		left_out+=" $router"
	fi
done

cpus=$(getconf _NPROCESSORS_ONLN)
on_proxy_cpu=(taskset -c "${PROXY_CPU:-0}")
on_load_cpu=(taskset -c "${LOAD_CPU:-1}")
on_two_cpus=(taskset -c "${PROXY_CPU:-0},${SECOND_CPU:-$((cpus - 1))}")
if ! { "${on_proxy_cpu[@]}" true && "${on_load_cpu[@]}" true; } 2>/dev/null; then
	notice 'taskset cannot give the proxies a CPU of their own, so the figures will scatter more'
	on_proxy_cpu=(env)
	on_load_cpu=(env)
	on_two_cpus=(env)
fi
ulimit -n "$(ulimit -Hn)" 2>/dev/null || true

status=0
servers=() # names, by process id
work=$(mktemp -d)
trap 'stop_servers; rm -rf "$work"' EXIT
trap 'exit 130' INT # runs once the load has reported its results so far
mkdir -p "$results"
run_scenarios "$@"
printf '\n==== Summary ====\n'
cat "$work/summary"
[[ -z $left_out ]] || printf '\nLeft out: %s\n' "${left_out# }"
printf '\nThe reports are in %s\n' "$results"
exit "$status"

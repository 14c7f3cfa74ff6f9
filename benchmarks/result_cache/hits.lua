-- Goes round the requests in the file args[1], which a zero byte separates. A reply whose header
-- args[2] lacks the text args[3] is no hit, and counts as an error.
local requests, threads, turn, header, text = {}, {}, 0, nil, nil
misses = 0

function setup(thread)
  threads[#threads + 1] = thread
end

function init(args)
  for request in io.open(args[1], "rb"):read("*a"):gmatch("[^%z]+") do
    requests[#requests + 1] = request
  end
  header, text = args[2], args[3]
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status, headers)
  if not (headers[header] and headers[header]:find(text, 1, true)) then
    misses = misses + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  io.write(string.format(
    '\n{"requests": %d, "seconds": %f, "median_ms": %f, "errors": %d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    failed + threads[1]:get("misses")
  ))
end

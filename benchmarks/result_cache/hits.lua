-- Goes round the requests in the file args[1], which a zero byte separates. A reply whose header
-- args[2] lacks the text args[3] is no hit, and counts as an error. @NUMBER@ in a request stands for
-- a new number each time, from args[4] on.
local requests, threads, turn, header, text, number = {}, {}, 0, nil, nil, nil
misses = 0

function setup(thread)
  threads[#threads + 1] = thread
end

function init(args)
  for request in io.open(args[1], "rb"):read("*a"):gmatch("[^%z]+") do
    local before, after = request:match("^(.*)@NUMBER@(.*)$")
    requests[#requests + 1] = { before or request, after }
  end
  header, text, number = args[2], args[3], tonumber(args[4])
end

function request()
  turn = turn % #requests + 1
  local before, after = unpack(requests[turn])
  number = (number + 1) % 1e8
  return after and before .. string.format("%08d", number) .. after or before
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

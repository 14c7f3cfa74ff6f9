-- Posts the body in the file args[1], with a number that no other request of the run has.
local before, after, number

function init(args)
  before, after = io.open(args[1]):read("*a"):match("^(.*)@NUMBER@(.*)$")
  number = tonumber(args[2])
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Authorization"] = "Bearer " .. args[3]
  wrk.headers["Content-Length"] = #before + 12 + #after
  local lines = { "POST " .. wrk.path .. " HTTP/1.1" }
  for name, value in pairs(wrk.headers) do
    lines[#lines + 1] = name .. ": " .. value
  end
  before = table.concat(lines, "\r\n") .. "\r\n\r\n" .. before
end

function request()
  number = number + 1
  return before .. string.format("%012.0f", number) .. after
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '\n{"requests": %d, "seconds": %f, "median_ms": %f, "errors": %d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout
  ))
end

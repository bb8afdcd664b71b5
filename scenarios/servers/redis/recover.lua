local ids = redis.call("LRANGE", "ledger", 0, -1)
local ann, bob = tonumber(redis.call("GET", "ann") or 0), tonumber(redis.call("GET", "bob") or 0)
local listed = 0
for _, id in ipairs(ids) do
  listed = listed + tonumber(id)
end
return { "HAVE " .. table.concat(ids, " "), "TOTAL coins " .. (ann + bob), "TOTAL unlisted-coins " .. (bob - listed) }

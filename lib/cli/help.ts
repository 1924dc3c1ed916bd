export const HELP = `Usage: nestjs-stampede <command> [options]

Commands:
  stats                     Show the running replicas' counters, summed, by name
    --watch                   Again and again
    --replicas <count>        Wait until so many have answered, for up to 8s
  mode <mode>               Set the fleet's mode: on, off, shadow, or null to leave it to the policy
    --name <name>             Only for this name, such as Products.find
    --replicas <count>        Wait until so many have confirmed, for up to 8s
  list                      Show keys with their state, age and size, in every scope
    --prefix <text>           Only the keys that start with this
    --limit <count>           At most so many. Default: 100
  inspect <key>             Show an entry's state, age, time left, tags, size and lock
    --version <version>       The entry of this version
    --value                   Show its value too
  delete <key>...           Invalidate keys, in every version
  invalidate <tag>...       Invalidate every entry that has one of the tags
    --stale                   Only end their freshness, and keep their stale windows
  clear                     Invalidate the keys of a scope, those with a prefix, or all
    --prefix <text>           Only the keys that start with this
    --yes                     Needed with neither --prefix nor --scope
  follow [table]...         Install the triggers by which autoInvalidate sees every write, by row.
                            Give table, schema.table or 'schema.*'. Default: every table
  unfollow [table]...       Remove them. With no table, remove all that follow installed
    --database <url>          The app's PostgreSQL, as a role that owns the tables
    --print                   Print the SQL for a migration, and connect to nothing

Options, for all but follow and unfollow:
  --redis <server>          A URL, host:port, or ioredis options as JSON (for Sentinel). Of a
                            Cluster, any node. Default: $REDIS_URL
  --postgres <url>          In place of Redis. Default: $POSTGRES_URL, if no Redis is named
    --table <name>            The store's table. Default: stampede_cache
  --namespace <name>        The module's namespace, after any keyPrefix. Default: cache
  --scope <scope>           The tenant that the keys or tags belong to. Default: none
  --redis-timeout <time>    How long the server may be silent. Default: 5s
  --json                    Print the result as JSON
  -h, --help                Show this

Quote keys, as in 'Products.find("42")', and put -- before any that starts with a dash.
Exits with 1 if the server can't be reached or a change was not confirmed, and with 2 on a wrong argument.`;

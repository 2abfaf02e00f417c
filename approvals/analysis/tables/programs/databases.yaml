# Database clients. Their SQL is analysed in their own dialect.
psql:
  needs: psql
  operands: database
  options: >
    -AtqxXwWHeEabnz01 -h=host -d=database -UpFR= -c=psql -v=psql_variable -P=psql_format -oL=output -f=file:unknown -lV:read
    --host=host --dbname=database --username= --port= --command=psql --csv --html --no-align --tuples-only --quiet --expanded
    --no-psqlrc --no-password --single-transaction --field-separator= --set=psql_variable --pset=psql_format --list:read
    --output=output --file=file:unknown
mysql mariadb:
  needs: mysql
  operands: database
  options: >
    -BNstvrEHXA -h=host -uPDS= -p? -e=mysql -V:read --host=host --user= --port= --database= --socket= --password? --protocol=
    --execute=mysql --batch --silent --table --vertical --raw --html --xml --skip-column-names --ssl-mode= --connect-timeout=
    --default-character-set=
sqlite3:
  style: words
  needs: sqlite
  operands: file sqlite
  options: >
    -header -noheader -column -csv -json -line -list -table -box -markdown -html -quote -tabs -readonly -batch -bail -safe
    -separator= -nullvalue= -version:read
duckdb:
  style: words
  needs: duckdb
  operands: file duckdb
  options: >
    -c=duckdb -s=duckdb -header -noheader -column -csv -json -line -list -table -box -markdown -html -readonly -batch -bail
    -safe -separator= -nullvalue= -version:read
pg_isready mysqlshow pg_lsclusters pg_config: read
pg_dump:
  operands: database
  options: >
    -sacCOxvw -h=host -d=database -UptTnNF= -f=output --file=output --schema-only --data-only --no-owner --no-acl --clean
    --inserts --host=host --port= --username= --dbname=database --table= --schema= --format=
pg_dumpall: secret
mysqldump: {options: -dABt -h=host -uP= -p? -r=output --result-file=output --no-data --single-transaction --databases --all-databases --host=host --user=}
pg_restore: {does: write, options: -l:read --list:read -d=database:write -c:delete --clean:delete, operands: path}
mysqladmin:
  options: -h=host -uP= -p?
  commands: {status ping version processlist variables extended-status: {operands: none}, drop kill: delete, create shutdown password flush-*: write}
createdb createuser vacuumdb reindexdb pg_ctl initdb pgbench mysqlimport mongorestore mongoimport mongodump: write
dropdb dropuser: delete
mongosh mongo: {needs: mongo_script, sweeps: mongo_databases, operands: mongo_database, options: --quiet --host=host --port= -up= --eval=mongo_script}
redis-cli valkey-cli:
  style: caseless
  options: -c -h=host -pna= -u=database --user= --tls --raw --no-raw --csv --json --scan:read --pattern= --bigkeys:read --stat:read --latency:read
  commands:
    ? >-
      ping echo info time dbsize role lastsave strlen getrange exists type ttl pttl keys scan randomkey
      hkeys hlen hexists hscan lrange llen lindex smembers scard sismember sscan sinter sunion sdiff zrange
      zrevrange zrangebyscore zcard zcount zscore zrank zscan xrange xrevrange xlen xinfo xpending object monitor
    : read
    get mget hget hmget hgetall hvals: {operands: config_key}
    config client cluster slowlog memory: {commands: {get: {operands: config_key}, list info nodes slots len usage stats doctor: read, set rewrite: write, kill reset: delete}}
    del unlink flushall flushdb hdel srem zrem lrem ltrim lpop rpop spop getdel xdel: delete
    set setex setnx mset getset incr incrby decr append expire persist rename hset lpush rpush sadd zadd xadd save bgsave shutdown: write
    publish: send
alembic: {commands: {current history heads show: build, upgrade downgrade stamp revision: write}}

# Every entry is a list of lower-case words with spaces between them.

# The first word of a statement.
queries: select with values table (
changes:
  write: >
    insert update merge replace upsert create alter rename comment grant revoke reassign refresh reindex cluster vacuum
    analyze analyse optimize repair load import attach detach lock unlock flush reset checkpoint install security kill
    shutdown restart
  send: notify
  delete: delete drop truncate purge uninstall
definitions: create alter drop rename comment
transactions: begin start commit rollback end abort
transaction_options: transaction work deferred deferrable read only isolation level serializable repeatable committed ,
explainable: select with values table insert update delete merge replace create
explain_options: >
  explain describe desc query plan extended partitions analyze analyse verbose costs settings generic_plan buffers wal
  timing summary memory serialize format text xml json yaml tree traditional none binary true false on off 0 1 ( ) , =

# What SET may change: these last for the session and only affect how it reads.
settings: >
  search_path statement_timeout lock_timeout work_mem timezone time time_zone datestyle intervalstyle application_name
  extra_float_digits max_execution_time enable_seqscan enable_indexscan enable_bitmapscan enable_hashjoin
  enable_mergejoin enable_nestloop enable_sort jit

pragmas_that_report: >
  collation_list compile_options data_version database_list foreign_key_check foreign_key_list freelist_count
  function_list index_info index_list index_xinfo integrity_check module_list page_count pragma_list quick_check
  table_info table_list table_xinfo
# Reads when they are given no value.
pragmas_that_set: >
  analysis_limit application_id auto_vacuum automatic_index busy_timeout cache_size cache_spill cell_size_check
  defer_foreign_keys encoding foreign_keys fullfsync journal_mode journal_size_limit locking_mode max_page_count
  mmap_size page_size query_only read_uncommitted recursive_triggers schema_version secure_delete synchronous
  temp_store threads trusted_schema user_version wal_autocheckpoint

# Words that make a query more than a read. `a+b` is one word after another.
clauses:
  write: insert update into := for+share key+share share+mode value+for updlock xlock tablock tablockx holdlock
  delete: delete
  unknown: procedure

# SQL Server runs each of these as a new statement, even in the middle of a line.
batch_words: >
  exec execute shutdown checkpoint reconfigure dbcc waitfor kill backup restore drop truncate alter create grant revoke deny
  declare commit rollback revert setuser merge bulk writetext updatetext raiserror deallocate use

# These hold credentials, though their names do not say so.
secret_tables: >
  pg_shadow pg_authid pg_user_mapping pg_user_mappings pg_subscription pg_hba_file_rules pg_file_settings subconninfo
  user_mapping_options authentication_string mysql.user mysql.global_priv mysql.servers slave_master_info sql_logins
  syslogins sysxlogins user$ link$ auth.users auth.sessions auth.mfa_factors auth.flow_state django_session
# In a warehouse, these only join tables.
surrogate_keys: account_key app_key client_key consumer_key role_key service_key session_key subscription_key
settings_readers: current_setting pg_settings global_variables session_variables
system_schemas: pg_catalog information_schema

functions_with_effects:
  write: >
    nextval setval set_config setseed pg_terminate_backend pg_cancel_backend pg_reload_conf pg_rotate_logfile
    pg_switch_wal pg_promote pg_backup_start pg_backup_stop pg_start_backup pg_stop_backup pg_create_restore_point
    pg_wal_replay_pause pg_wal_replay_resume pg_create_physical_replication_slot pg_create_logical_replication_slot
    pg_replication_slot_advance pg_logical_slot_get_changes pg_logical_slot_get_binary_changes pg_logical_emit_message
    pg_stat_reset pg_stat_reset_shared pg_stat_reset_slru pg_stat_reset_single_table_counters pg_stat_statements_reset
    pg_stat_reset_single_function_counters pg_stat_reset_replication_slot pg_stat_reset_subscription_stats
    pg_advisory_lock pg_advisory_lock_shared pg_advisory_xact_lock pg_advisory_xact_lock_shared pg_try_advisory_lock
    pg_try_advisory_xact_lock pg_advisory_unlock pg_advisory_unlock_all pg_import_system_collations pg_prewarm
    lo_import lo_export lo_create lo_creat lo_put lo_from_bytea lo_truncate lowrite pg_file_write pg_file_rename
    brin_summarize_new_values gin_clean_pending_list get_lock release_lock release_all_locks writefile
  send: pg_notify dblink dblink_exec dblink_connect dblink_send_query
  delete: lo_unlink pg_file_unlink pg_drop_replication_slot pg_replication_origin_drop
  secret: pg_read_file pg_read_binary_file load_file readfile
  unknown: >
    pg_sleep pg_sleep_for pg_sleep_until sleep benchmark load_extension sys_exec sys_eval query_to_xml
    query_to_xml_and_xmlschema ts_stat ts_rewrite crosstab fts3_tokenizer

# Words that may stand before a bracket without being a call.
keywords: >
  select from where and or not in exists any all some as on using join lateral over filter within group by having union
  intersect except distinct case when then else between like ilike similar to is values row rows array limit offset
  fetch first next with recursive materialized partition order cube rollup sets grouping index key against escape
  regexp rlike glob match div xor zone at for both leading trailing placing operator columns set conflict returning
  tablesample system bernoulli repeatable interval straight_join overlaps of only range groups varying precision
  separator top apply qualify pivot unpivot

# Functions, and types with a size, that change nothing.
functions: >
  count sum avg min max total any_value every bool_and bool_or bit_and bit_or bit_xor array_agg string_agg group_concat
  listagg xmlagg range_agg stddev stddev_pop stddev_samp std variance var_pop var_samp corr covar_pop covar_samp median
  mode percentile percentile_cont percentile_disc row_number rank dense_rank percent_rank cume_dist ntile lag lead
  first_value last_value nth_value

  cast convert coalesce nullif ifnull isnull if iif nvl greatest least num_nulls num_nonnulls typeof likely unlikely
  likelihood char character nchar varchar nvarchar bpchar text name numeric decimal dec number float float4 float8 double
  real int int2 int4 int8 integer bigint smallint tinyint bit varbit binary varbinary bool boolean oid regclass vector

  abs ceil ceiling floor round trunc truncate sign mod pow power sqrt cbrt exp ln log log2 log10 pi degrees radians sin
  cos tan cot asin acos atan atan2 sinh cosh tanh asinh acosh atanh sind cosd tand gcd lcm factorial scale min_scale
  trim_scale width_bucket random rand random_normal conv bin oct crc32 bit_count

  length char_length character_length octet_length bit_length lower upper lcase ucase initcap casefold trim ltrim rtrim
  btrim lpad rpad left right mid substr substring substring_index overlay position strpos instr locate replace insert
  translate reverse repeat space concat concat_ws format printf split_part starts_with ascii chr ord unicode unistr hex
  unhex encode decode quote quote_ident quote_literal quote_nullable parse_ident normalize unaccent soundex difference
  levenshtein similarity word_similarity strcmp field elt find_in_set make_set export_set string_to_array
  string_to_table convert_from convert_to get_byte get_bit md5 sha sha1 sha2 sha224 sha256 sha384 sha512 digest hashtext
  from_base64 to_base64 to_hex to_ascii uuid uuidv4 uuidv7 gen_random_uuid uuid_generate_v4 bin_to_uuid uuid_to_bin
  zeroblob randomblob charset collation

  now age date time timetz timestamp timestamptz datetime julianday unixepoch strftime timediff extract date_part
  date_trunc date_bin date_add date_sub date_subtract date_diff date_format datediff adddate subdate addtime subtime
  timestampadd timestampdiff time_format time_bucket timezone convert_tz current_date current_time current_timestamp
  localtime localtimestamp clock_timestamp statement_timestamp transaction_timestamp timeofday curdate curtime sysdate
  utc_date utc_time utc_timestamp unix_timestamp from_unixtime from_days to_days to_seconds sec_to_time time_to_sec
  str_to_date to_char to_date to_number to_timestamp make_date make_time make_interval make_timestamp make_timestamptz
  makedate maketime justify_days justify_hours justify_interval isfinite year quarter month monthname week weekday
  weekofyear yearweek day dayname dayofmonth dayofweek dayofyear last_day hour minute second microsecond period_add
  period_diff get_format

  unnest cardinality generate_series generate_subscripts trim_array daterange tsrange tstzrange int4range int8range
  numrange isempty lower_inc upper_inc lower_inf upper_inf range_merge enum_range enum_first enum_last json jsonb to_json
  to_jsonb row_to_json hstore akeys avals xpath xpath_exists xmlelement xmlforest xmlattributes extractvalue to_tsvector
  to_tsquery plainto_tsquery phraseto_tsquery websearch_to_tsquery ts_rank ts_rank_cd ts_headline setweight bm25
  highlight snippet point host network masklen family abbrev inet_aton inet_ntoa inet6_aton inet6_ntoa
  st_distance st_distance_sphere st_dwithin st_contains st_within st_intersects st_area st_length st_x st_y st_astext
  st_asgeojson st_geomfromtext st_makepoint st_point st_setsrid st_transform st_buffer st_centroid

  len datalength charindex patindex stuff replicate str datepart datename dateadd datetrunc datefromparts eomonth getdate
  getutcdate sysdatetime sysutcdatetime isdate isnumeric try_cast try_convert try_parse count_big stdev choose newid
  object_id object_name db_name schema_name col_name serverproperty string_split nvl2 iff zeroifnull nullifzero div0
  to_varchar to_decimal to_time to_variant try_to_date try_to_number try_to_timestamp parse_json flatten object_construct
  add_months months_between next_day countif count_if sumif avgif uniq uniqexact argmax argmin max_by min_by logical_and
  logical_or safe_cast safe_divide safe_multiply safe_offset ordinal struct split contains ends_with startswith endswith
  format_date format_timestamp parse_date parse_timestamp timestamp_add timestamp_sub timestamp_diff timestamp_trunc
  datetime_add datetime_sub datetime_diff datetime_trunc timestamp_seconds timestamp_millis timestamp_micros
  generate_array generate_date_array to_json_string farm_fingerprint collect_list collect_set explode size element_at
  quantile todate tostring tostartofday tostartofmonth toyyyymm today yesterday ratio_to_report

  version database schema user current_user session_user system_user current_role current_database current_schema
  current_schemas current_setting current_query connection_id found_rows row_count changes total_changes currval lastval
  last_insert_id last_insert_rowid sqlite_version sqlite_source_id format_bytes format_type obj_description
  col_description shobj_description aclexplode acldefault oidvectortypes mxid_age inet_client_addr inet_client_port
  inet_server_addr inet_server_port to_regclass to_regtype to_regproc to_regrole to_regnamespace txid_current_snapshot
  has_table_privilege has_column_privilege has_any_column_privilege has_schema_privilege has_database_privilege
  has_function_privilege has_sequence_privilege pg_has_role pg_typeof pg_backend_pid pg_blocking_pids pg_size_pretty
  pg_size_bytes pg_column_size pg_database_size pg_table_size pg_indexes_size pg_relation_size pg_total_relation_size
  pg_tablespace_size pg_tablespace_location pg_relation_filepath pg_relation_filenode pg_postmaster_start_time
  pg_conf_load_time pg_is_in_recovery pg_is_wal_replay_paused pg_current_wal_lsn pg_current_wal_insert_lsn
  pg_current_wal_flush_lsn pg_current_snapshot pg_current_xlog_location pg_wal_lsn_diff pg_xlog_location_diff
  pg_walfile_name pg_encoding_to_char pg_client_encoding pg_table_is_visible pg_type_is_visible pg_function_is_visible
  pg_options_to_table pg_describe_object pg_identify_object pg_ls_waldir pg_ls_dir pg_stat_file
  pg_xact_commit_timestamp pg_column_compression pg_current_logfile pg_tablespace_databases pg_index_has_property pg_my_temp_schema pg_is_other_temp_schema
  pg_sequence_last_value pg_index_column_has_property pg_indexam_has_property pg_stat_statements pgstattuple
  pgstattuple_approx pgstatindex pragma_table_info pragma_table_xinfo pragma_table_list pragma_index_list
  pragma_index_info pragma_index_xinfo pragma_foreign_key_list pragma_database_list pragma_page_count pragma_page_size
function_prefixes: approx_ json_ jsonb_ array_ regexp_ regr_ pg_get_ pg_stat_get_ pg_last_ pg_control_ pg_partition_

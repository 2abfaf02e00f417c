"""The statements that make a PostgreSQL table again, written from its catalogue."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from approvals.phrases import say
from taskagent.tools.connections.database import Place
from taskagent.tools.undo.rows.access.postgres import SETTINGS as VALUE_SETTINGS
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.tables.catalogues.catalogue import LACKS_RIGHTS, Catalogue, Definition

# With no search path every name is written in full, and with the others a constant means the same to any session.
SETTINGS = {"search_path": "", **VALUE_SETTINGS}
NO_OID = "0::oid"
# What each query can use: the table, its columns, its indexes, its own sequences, and all of these as relations.
PARTS = """
    WITH t AS (SELECT *, oid::regclass::text AS name FROM pg_class WHERE oid = {table}),
    a AS (SELECT * FROM pg_attribute WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped),
    i AS (SELECT * FROM pg_index WHERE indrelid = {table}),
    s AS (
        SELECT seqrelid, seqrelid::regclass::text AS name, seqtypid, refobjsubid AS attnum, deptype = 'a' AS is_serial,
            format(
                'INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE', seqincrement, seqmin, seqmax,
                seqstart, seqcache, CASE WHEN NOT seqcycle THEN 'NO ' END
            ) AS options
        FROM pg_sequence JOIN pg_depend ON classid = 'pg_class'::regclass AND objid = seqrelid
        WHERE refclassid = 'pg_class'::regclass AND refobjid = {table} AND deptype IN ('a', 'i')
    ),
    r AS (
        SELECT *, oid::regclass::text AS name,
            CASE relkind WHEN 'r' THEN 'TABLE' WHEN 'i' THEN 'INDEX' ELSE 'SEQUENCE' END AS kind
        FROM pg_class WHERE oid IN (SELECT oid FROM t UNION SELECT indexrelid FROM i UNION SELECT seqrelid FROM s)
    ),
    grants AS (
        SELECT kind, name, relowner, NULL AS attname, 0 AS attnum, acl.*
        FROM r, aclexplode(relacl) WITH ORDINALITY acl
        UNION ALL SELECT 'TABLE', name, relowner, attname, attnum, acl.*
        FROM t, a, aclexplode(attacl) WITH ORDINALITY acl
    )
"""
TRAITS = """
    SELECT relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE t.oid IN (inhrelid, inhparent)),
        relrowsecurity OR relforcerowsecurity OR EXISTS (SELECT FROM pg_policy WHERE polrelid = t.oid),
        relkind <> 'r' OR relpersistence = 't' OR reloftype <> 0
            OR EXISTS (SELECT FROM r WHERE reltablespace <> 0)
            OR EXISTS (SELECT FROM i WHERE NOT indisvalid)
            OR EXISTS (SELECT FROM i JOIN pg_attribute ON attrelid = indexrelid WHERE attstattarget > 0)
            OR EXISTS (SELECT FROM grants WHERE grantor <> relowner)
            OR EXISTS (SELECT FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = t.oid)
            OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = t.oid AND NOT convalidated)
            OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = t.oid AND tgisinternal AND tgenabled <> 'O')
            OR EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = t.oid AND deptype = 'e'),
        has_schema_privilege(relnamespace, 'CREATE') AND pg_has_role(relowner, 'USAGE')
            AND has_table_privilege(t.oid, 'SELECT')
            AND (has_schema_privilege(relowner, relnamespace, 'CREATE') OR current_setting('is_superuser')::bool)
            AND NOT EXISTS (SELECT FROM s WHERE NOT has_sequence_privilege(seqrelid, 'SELECT'))
            AND NOT EXISTS (
                SELECT FROM pg_constraint, unnest(confkey) number
                WHERE conrelid = t.oid AND NOT has_column_privilege(confrelid, number, 'REFERENCES')
            )
            AND NOT EXISTS (
                SELECT FROM pg_trigger WHERE tgrelid = t.oid AND NOT has_function_privilege(tgfoid, 'EXECUTE')
            )
    FROM t
"""
# Whatever would go with the table and is not written out below, so that a kind that is unknown here is never lost.
DEPENDENTS = """
    SELECT coalesce(
        (
            SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite
            WHERE classid = 'pg_rewrite'::regclass AND oid = objid AND rulename = '_RETURN'
        ),
        pg_describe_object(classid, objid, objsubid)
    )
    FROM t, pg_depend
    WHERE deptype <> 'i' AND (
        refclassid = 'pg_class'::regclass AND refobjid IN (SELECT oid FROM r)
        OR refclassid = 'pg_type'::regclass
            AND refobjid IN (reltype, (SELECT typarray FROM pg_type WHERE oid = reltype))
    ) AND NOT CASE classid
        WHEN 'pg_class'::regclass THEN objid IN (SELECT oid FROM r)
        WHEN 'pg_attrdef'::regclass THEN objid IN (SELECT oid FROM pg_attrdef WHERE adrelid = t.oid)
        WHEN 'pg_trigger'::regclass THEN objid IN (SELECT oid FROM pg_trigger WHERE tgrelid = t.oid)
        WHEN 'pg_constraint'::regclass THEN objid IN (SELECT oid FROM pg_constraint WHERE conrelid IN ({dropped}))
        ELSE false
    END
    ORDER BY 1 LIMIT 1
"""
SERIALS = """
    SELECT format(
        'CREATE %sSEQUENCE %s AS %s %s', CASE relpersistence WHEN 'u' THEN 'UNLOGGED ' END, s.name, seqtypid::regtype,
        options
    ) FROM s JOIN r ON r.oid = seqrelid WHERE is_serial
"""
TABLE = """
    SELECT format(
        'CREATE %sTABLE %s (%s) USING %I', CASE relpersistence WHEN 'u' THEN 'UNLOGGED ' END, t.name,
        (
            SELECT string_agg(concat_ws(' ',
                quote_ident(attname), format_type(atttypid, atttypmod),
                'COLLATE ' || nullif(attcollation, typcollation)::regcollation,
                CASE WHEN attnotnull THEN concat((
                    SELECT format('CONSTRAINT %I ', conname) FROM pg_constraint
                    WHERE conrelid = t.oid AND contype = 'n' AND conkey = ARRAY[a.attnum]
                ), 'NOT NULL') END,
                CASE attgenerated
                    WHEN '' THEN 'DEFAULT ' || pg_get_expr(adbin, adrelid)
                    WHEN 's' THEN format('GENERATED ALWAYS AS (%s) STORED', pg_get_expr(adbin, adrelid))
                    ELSE format('GENERATED ALWAYS AS (%s)', pg_get_expr(adbin, adrelid))
                END,
                (
                    SELECT format(
                        'GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)',
                        CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, s.name, options
                    ) FROM s WHERE s.attnum = a.attnum AND NOT is_serial
                )
            ), ', ' ORDER BY attnum)
            FROM a JOIN pg_type ON pg_type.oid = atttypid LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
        ),
        (SELECT amname FROM pg_am WHERE oid = relam)
    ) FROM t
"""
OWNED_SERIALS = """
    SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', s.name, t.name, attname)
    FROM t, s JOIN a USING (attnum) WHERE is_serial
"""
COLUMN_OPTIONS = """
    SELECT format('ALTER TABLE %s ALTER %I SET %s', name, attname, setting)
    FROM t, a JOIN pg_type ON pg_type.oid = atttypid, unnest(ARRAY[
        'STORAGE ' || CASE nullif(attstorage, typstorage)
            WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
        'COMPRESSION ' || CASE to_jsonb(a) ->> 'attcompression' WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END,
        'STATISTICS ' || nullif(attstattarget, -1),
        '(' || array_to_string(attoptions, ', ') || ')'
    ]) setting WHERE setting IS NOT NULL
"""
CONSTRAINTS = """
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', name, conname, pg_get_constraintdef(c.oid))
    FROM t JOIN pg_constraint c ON conrelid = t.oid WHERE conparentid = 0 AND contype IN ({kinds})
"""
INDEXES = """
    SELECT pg_get_indexdef(indexrelid) FROM i WHERE NOT EXISTS (
        SELECT FROM pg_constraint WHERE conrelid = indrelid AND conindid = indexrelid AND contype IN ('p', 'u', 'x')
    )
"""
OPTIONS = """
    SELECT format('ALTER %s %s SET (%I = %L)', kind, name, option_name, option_value)
    FROM r, pg_options_to_table(reloptions)
    WHERE kind = 'TABLE' OR oid IN (SELECT conindid FROM pg_constraint WHERE contype IN ('p', 'u'))
    UNION ALL SELECT format('ALTER TABLE %s SET (toast.%I = %L)', name, option_name, option_value)
    FROM t JOIN pg_class toast ON toast.oid = t.reltoastrelid, pg_options_to_table(toast.reloptions)
    UNION ALL SELECT format('ALTER TABLE %s CLUSTER ON %I', t.name, r.relname)
    FROM t, i JOIN r ON r.oid = indexrelid WHERE indisclustered
    UNION ALL SELECT format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', t.name, r.relname)
    FROM t, i JOIN r ON r.oid = indexrelid WHERE indisreplident
    UNION ALL SELECT format(
        'ALTER TABLE %s REPLICA IDENTITY %s', name, CASE relreplident WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END
    ) FROM t WHERE relreplident IN ('f', 'n')
"""
TRIGGERS = "SELECT pg_get_triggerdef(g.oid) FROM t JOIN pg_trigger g ON tgrelid = t.oid WHERE NOT tgisinternal"
TRIGGER_STATES = """
    SELECT format('ALTER TABLE %s %s TRIGGER %I', name, CASE tgenabled
        WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE ALWAYS' END, tgname)
    FROM t JOIN pg_trigger ON tgrelid = t.oid WHERE NOT tgisinternal AND tgenabled <> 'O'
"""
COMMENTS = """
    SELECT format('COMMENT ON %s IS %L', subject, comment) FROM (
        SELECT kind || ' ' || name, obj_description(oid, 'pg_class') FROM r
        UNION ALL SELECT format('COLUMN %s.%I', name, attname), col_description(attrelid, attnum) FROM t, a
        UNION ALL SELECT format('CONSTRAINT %I ON %s', conname, name), obj_description(c.oid, 'pg_constraint')
        FROM t JOIN pg_constraint c ON conrelid = t.oid
        UNION ALL SELECT format('TRIGGER %I ON %s', tgname, name), obj_description(g.oid, 'pg_trigger')
        FROM t JOIN pg_trigger g ON tgrelid = t.oid
    ) comments (subject, comment) WHERE comment IS NOT NULL
"""
OWNER = "SELECT format('ALTER TABLE %s OWNER TO %s', name, relowner::regrole) FROM t"
# Default privileges, which are only known when the table is made again, may grant more than it had.
REVOKES = """
    SELECT format('DO %L', format($$DECLARE holder oid; BEGIN
        FOR holder IN SELECT DISTINCT grantee FROM pg_class, aclexplode(relacl) WHERE oid = %L::regclass
            AND grantee <> relowner
        LOOP EXECUTE %L || coalesce(nullif(holder, 0)::regrole::text, 'PUBLIC'); END LOOP; END$$,
        name, format('REVOKE ALL ON %s %s FROM ', kind, name)
    )) FROM r WHERE kind <> 'INDEX'
    UNION ALL SELECT format('REVOKE ALL ON %s %s FROM %s', kind, name, relowner::regrole)
    FROM r WHERE relacl IS NOT NULL
"""
GRANTS = """
    SELECT format(
        'GRANT %s%s ON %s %s TO %s%s', privilege_type, ' (' || quote_ident(attname) || ')', kind, name,
        coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
    ) FROM grants ORDER BY name, attnum, ordinality
"""
CREATE = (
    SERIALS,
    TABLE,
    OWNED_SERIALS,
    COLUMN_OPTIONS,
    CONSTRAINTS.format(kinds="'p', 'u', 'x', 'c'"),
    INDEXES,
    OPTIONS,
)
FINISH = (CONSTRAINTS.format(kinds="'f'"), TRIGGERS, TRIGGER_STATES, COMMENTS, OWNER, REVOKES)


class PostgreSQLCatalogue(Catalogue):
    def obstacles(self, shape: Shape, along: Collection[Place]) -> Iterator[str]:
        if "select" in shape.denied:
            yield LACKS_RIGHTS
            return
        parts = PARTS.format(table=self._oid(shape.place))
        [(is_in_family, has_policies, is_unusual, has_rights)] = self.engine.rows(parts + TRAITS)
        if is_in_family:
            yield say("It has partitions or inherits, or is part of a table that does.")
        if has_policies:
            yield say("It has row security or policies.")
        dropped = ", ".join(map(self._oid, [shape.place, *along]))
        for (name,) in self.engine.rows(parts + DEPENDENTS.format(dropped=dropped)):
            yield say("Something else depends on it: {name}.", name=name)
        if is_unusual:
            yield say("Part of its definition is not recorded, such as a tablespace or a check that is not validated.")
        if not has_rights:
            yield LACKS_RIGHTS
        # Under an older snapshot, DROP also removes rows that the transaction cannot see.
        if not self.engine.rows("SELECT current_setting('transaction_isolation')")[0][0].startswith("read"):
            yield say("It is recorded only if the default isolation level is READ COMMITTED.")

    def broken_references(self, shape: Shape) -> Iterator[str]:
        """A foreign key that is not checked is among the obstacles."""
        return iter(())

    def definition(self, shape: Shape) -> Definition:
        parts = PARTS.format(table=self._oid(shape.place))
        with self._portable_settings():
            create, finish = (
                [row[0] for query in queries for row in self.engine.rows(f"{parts} {query} ORDER BY 1")]
                for queries in (CREATE, FINISH)
            )
            grants = [row[0] for row in self.engine.rows(parts + GRANTS)]
            return Definition(create, [*self._positions(parts), *finish, *grants])

    def is_taken(self, place: Place) -> bool:
        return self._oid(place) != NO_OID

    def _oid(self, place: Place) -> str:
        name = self.engine.literal(".".join(map(self.access.quote, filter(None, place))))
        return f"{self.engine.rows(f'SELECT to_regclass({name})::oid')[0][0] or 0}::oid"

    def _positions(self, parts: str) -> Iterator[str]:
        for (name,) in self.engine.rows(f"{parts} SELECT name FROM s ORDER BY 1"):
            [(value, is_called)] = self.engine.rows(f"SELECT last_value, is_called FROM {name}")
            yield f"SELECT pg_catalog.setval({self.engine.literal(name)}, {value}, {is_called})"

    @contextmanager
    def _portable_settings(self) -> Iterator[None]:
        [own] = self.engine.rows("SELECT " + ", ".join(f"current_setting('{name}')" for name in SETTINGS))
        self._set(SETTINGS.values())
        yield
        self._set(own)  # after an error, the rollback does this

    def _set(self, values: Collection[str]) -> None:
        pairs = zip(SETTINGS, map(self.engine.literal, values), strict=True)
        self.engine.rows("SELECT " + ", ".join(f"set_config('{name}', {value}, true)" for name, value in pairs))

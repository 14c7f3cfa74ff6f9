"""All that the database holds, to show that something is not there, or that nothing changed."""

from django.db import connection


def everything_stored():
    with connection.cursor() as cursor:
        tables = {}
        for table in connection.introspection.table_names(cursor):
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            tables[table] = cursor.fetchall()
        return tables

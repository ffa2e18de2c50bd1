"""Looks addresses up in the DynamoDB tables that `fastgeo dynamodb load` fills. See docs/dynamodb.md."""

from fastgeo.dynamodb._table import Table

__all__ = ["Table"]

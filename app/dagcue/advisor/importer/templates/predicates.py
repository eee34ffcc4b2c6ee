"""Turns a sensor's small Python test, such as `lambda n: n > 100`, into a rule's expression."""

import ast
import copy
from typing import Any

from dagcue.advisor.importer.values import Function, Untranslatable
from dagcue.core.expressions.evaluate import ExpressionError, compile_expression

_SHARED_FUNCTIONS = ("len", "int", "float", "str", "abs")


def as_expression(function: Any, argument: str, of_response: bool = False) -> str:
    """Returns a one-expression function as a rule's expression, or raises `Untranslatable`.

    The function's first parameter becomes `value`. With `of_response` that parameter is an HTTP response,
    whose `.json()` and `.text` become `body`.
    """
    error = Untranslatable(f"its {argument} uses Python that a rule's expression does not support")
    if not isinstance(function, Function) or not function.node.args.args:
        raise error
    match function.node:
        case ast.Lambda(_, body) | ast.FunctionDef(body=[ast.Return(ast.expr() as body)]):
            pass
        case ast.FunctionDef(body=[ast.Expr(ast.Constant()), ast.Return(ast.expr() as body)]):
            pass
        case _:
            raise error
    try:
        text = ast.unparse(_Rewriter(function, of_response).visit(copy.deepcopy(body)))
        compile_expression(text)
    except (ExpressionError, LookupError):
        raise error from None
    return text


class _Rewriter(ast.NodeTransformer):
    """Rewrites a function's body in the expression language. It raises `LookupError` where it cannot."""

    def __init__(self, function: Function, of_response: bool) -> None:
        self._scope, self._of_response = function.scope, of_response
        self._parameter, *self._other_parameters = (argument.arg for argument in function.node.args.args)

    def visit(self, node: ast.AST) -> Any:
        """Rewrites one node. A test for a successful status becomes `True`: the condition checks that."""
        match node:
            case ast.Call(ast.Attribute(ast.Name(self._parameter), "json"), []) if self._of_response:
                return ast.Name("body")
            case ast.Attribute(ast.Name(self._parameter), "text") if self._of_response:
                return ast.Call(ast.Name("str"), [ast.Name("body")], [])
            case ast.Compare(
                ast.Attribute(ast.Name(self._parameter), "status_code"), [ast.Eq()], [ast.Constant(200)]
            ):
                return ast.Constant(True)
            case ast.Attribute(ast.Name(self._parameter), "ok") if self._of_response:
                return ast.Constant(True)
            case ast.Call(ast.Attribute(owner, "get"), [key, *fallback]):
                item = ast.Subscript(self.visit(owner), self.visit(key))
                otherwise = self.visit(fallback[0]) if fallback else ast.Constant(None)
                return ast.Call(ast.Name("default"), [item, otherwise], [])
            case ast.Call(ast.Name(name), args, []) if name in _SHARED_FUNCTIONS:
                return ast.Call(ast.Name(name), [self.visit(each) for each in args], [])
            case ast.IfExp(test, ast.Constant(True), ast.Constant(False)):
                return self.visit(test)
            case ast.Tuple(items) | ast.Set(items):
                return ast.List([self.visit(each) for each in items])
            case ast.Name(name):
                return self._rewrite_name(name)
            case ast.Attribute():
                raise LookupError(node.attr)
        return self.generic_visit(node)

    def _rewrite_name(self, name: str) -> ast.expr:
        """Returns `value` for the tested parameter, or the value of a constant from the enclosing scope."""
        if name == self._parameter and not self._of_response:
            return ast.Name("value")
        if name not in (self._parameter, *self._other_parameters):
            value = self._scope[name]
            if isinstance(value, str | int | float):
                return ast.Constant(value)
        raise LookupError(name)

"""`dagcue lint`, which checks DAG files by reading their syntax trees and never imports them."""

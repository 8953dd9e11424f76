"""From a table's columns to a certificate's inputs. Nothing here prints."""

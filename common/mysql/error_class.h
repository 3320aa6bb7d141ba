/* error_class.h: sorts the error numbers of MySQL servers and client libraries by whether a retry
 * may succeed. */
#pragma once

enum error_class {
    ERROR_CLASS_LASTING, /* a retry would fail too; this includes unknown numbers */
    ERROR_CLASS_LOST,    /* the connection has ended, or never came about */
    ERROR_CLASS_BUSY,    /* the server cannot do it at present */
    ERROR_CLASS_LIMIT,   /* the server or the account has used up its connections or the like */
};

enum error_class error_number_class(unsigned number);

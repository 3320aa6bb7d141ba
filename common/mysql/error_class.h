/* error_class.h: which error numbers of a MySQL server or client library may pass by themselves. */
#pragma once

enum error_class {
    ERROR_CLASS_LASTING, /* the same would happen again; so is any number that is not known */
    ERROR_CLASS_LOST,    /* the connection has ended, or never came about */
    ERROR_CLASS_BUSY,    /* the server cannot do it at present */
    ERROR_CLASS_LIMIT,   /* the server or the account has used up its connections or the like */
};

enum error_class error_number_class(unsigned number);
